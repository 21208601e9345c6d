name: soil_full
train: bundled:soil_full.csv
