name: check_times
train: bundled:check_times.csv
