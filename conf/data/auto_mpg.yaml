name: auto_mpg
train: bundled:auto_mpg.csv
