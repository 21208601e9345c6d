name: exponential
warmup: 0
factor: 0.997
