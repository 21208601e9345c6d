name: nesterov
search:
  lr: [1.0e-5, 1.0]
  momentum: [0.5, 0.99]
