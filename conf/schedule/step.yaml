name: step
warmup: 0
every: 250
factor: 0.5
