# @package _global_
defaults:
  - formula

data:
  name: friedman1
  train: bundled:formulas/friedman1.csv
