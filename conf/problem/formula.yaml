# @package _global_
# What the problems of experiment=precise share: a small smooth network, trained on all rows at once.
defaults:
  - override /model: mlp

data:
  test: null
  validation: 0.15

model:
  hidden: 12
  activation: tanh

train:
  epochs: 4000
  patience: 500
  target_sse: 0
