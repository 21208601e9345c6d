name: sam
search:
  radius: [1.0e-3, 0.3]
