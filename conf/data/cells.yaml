name: cells
train: bundled:cells.csv
task: classification
