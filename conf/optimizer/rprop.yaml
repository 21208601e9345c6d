name: rprop
search:
  lr: [1.0e-4, 1.0]
