# @package _global_
defaults:
  - formula

data:
  name: borehole
  train: bundled:formulas/borehole.csv
