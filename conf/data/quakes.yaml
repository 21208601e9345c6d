name: quakes
train: bundled:quakes.csv
