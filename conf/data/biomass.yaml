name: biomass
train: bundled:biomass.csv
