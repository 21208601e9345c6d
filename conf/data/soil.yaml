name: soil
train: bundled:soil/train.csv
test: bundled:soil/test.csv
