name: adadelta
search:
  lr: [0.01, 100.0]
  decay: [0.8, 0.999]
