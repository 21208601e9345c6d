name: lars
search:
  lr: [0.01, 100.0]
  momentum: [0.5, 0.99]
