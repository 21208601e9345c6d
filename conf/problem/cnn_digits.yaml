# @package _global_
defaults:
  - override /data: digits
  - override /model: cnn

data:
  name: cnn_digits

train:
  epochs: 30
