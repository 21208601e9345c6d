# @package _global_
defaults:
  - override /data: mnist1d
  - override /model: gru

data:
  name: gru_mnist1d

train:
  epochs: 12
