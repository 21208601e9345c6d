name: lbfgs
search:
  lr: [0.1, 10.0]
