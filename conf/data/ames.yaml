name: ames
train: bundled:ames.csv
