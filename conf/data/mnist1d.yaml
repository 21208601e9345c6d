name: mnist1d
train: bundled:mnist1d/train.csv
test: bundled:mnist1d/test.csv
task: classification
