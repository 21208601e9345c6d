name: diamonds
train: bundled:diamonds.csv
