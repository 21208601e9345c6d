name: lbfgs
search:
  lr: [0.03, 10.0]
