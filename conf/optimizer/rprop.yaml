name: rprop
search:
  lr: [1.0e-5, 1.0]
