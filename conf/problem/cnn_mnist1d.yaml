# @package _global_
defaults:
  - override /data: mnist1d
  - override /model: cnn

data:
  name: cnn_mnist1d

train:
  epochs: 50
