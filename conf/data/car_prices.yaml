name: car_prices
train: bundled:car_prices.csv
