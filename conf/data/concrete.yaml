name: concrete
train: bundled:concrete.csv
