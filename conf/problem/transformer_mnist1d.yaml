# @package _global_
defaults:
  - override /data: mnist1d
  - override /model: transformer

data:
  name: transformer_mnist1d

train:
  epochs: 20
