name: digits
train: bundled:digits.csv
task: classification
