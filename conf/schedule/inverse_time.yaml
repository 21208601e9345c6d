name: inverse_time
warmup: 0
rate: 0.01
