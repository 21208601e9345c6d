name: segment
train: bundled:segment.csv
task: classification
