name: adagrad
search:
  lr: [1.0e-3, 3.0]
