name: letter
train: bundled:letter.csv
task: classification
