# @package _global_
defaults:
  - formula

data:
  name: friedman2
  train: bundled:formulas/friedman2.csv
