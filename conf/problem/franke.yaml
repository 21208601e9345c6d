# @package _global_
defaults:
  - formula

data:
  name: franke
  train: bundled:formulas/franke.csv
