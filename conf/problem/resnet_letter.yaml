# @package _global_
defaults:
  - override /data: letter
  - override /model: resnet

data:
  name: resnet_letter

train:
  epochs: 30
