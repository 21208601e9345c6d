# @package _global_
defaults:
  - override /data: concrete
  - override /model: auto

data:
  name: deep_concrete

model:
  hidden: [16, 16, 16, 16, 16, 16, 16, 16]

train:
  epochs: 300
