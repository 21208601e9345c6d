name: breast_cancer
train: bundled:breast_cancer.csv
task: classification
