name: levenberg_marquardt
search:
  lr: [0.05, 2.0]
  damping: [1.0e-4, 100.0]
