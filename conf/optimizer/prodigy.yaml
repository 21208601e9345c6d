name: prodigy
search:
  lr: [0.01, 100.0]
  momentum: [0.5, 0.99]
  decay: [0.9, 0.9999]
