name: california
train: bundled:california.csv
