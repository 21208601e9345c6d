name: adopt
search:
  lr: [1.0e-4, 3.0]
  momentum: [0.5, 0.99]
  decay: [0.9, 0.99999]
