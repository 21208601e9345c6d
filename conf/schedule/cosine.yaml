name: cosine
warmup: 0
floor: 0.0
