name: vehicle
train: bundled:vehicle.csv
task: classification
