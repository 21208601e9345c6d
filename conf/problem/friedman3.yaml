# @package _global_
defaults:
  - formula

data:
  name: friedman3
  train: bundled:formulas/friedman3.csv
