name: rmsprop
search:
  lr: [1.0e-4, 0.1]
  decay: [0.8, 0.999]
