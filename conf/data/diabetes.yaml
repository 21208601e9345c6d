name: diabetes
train: bundled:diabetes.csv
