name: abalone
train: bundled:abalone.csv
