name: shampoo
search:
  lr: [1.0e-3, 10.0]
