# @package _global_
defaults:
  - formula

data:
  name: circuit
  train: bundled:formulas/circuit.csv
