name: levenberg_marquardt
search:
  damping: [1.0e-4, 100.0]
