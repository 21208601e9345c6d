name: lion
search:
  lr: [1.0e-5, 0.1]
  momentum: [0.5, 0.99]
  decay: [0.9, 0.999]
