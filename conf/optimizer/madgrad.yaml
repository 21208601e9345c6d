name: madgrad
search:
  lr: [1.0e-4, 1.0]
  momentum: [0.5, 0.99]
