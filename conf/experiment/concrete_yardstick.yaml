# @package _global_
# 50 hidden units on 20 random 90/10 splits of `concrete`. See docs/training.md.
# Each split chooses its weight decay on its own validation rows.
defaults:
  - override /data: concrete
  - override /model: mlp
  - override /optimizer: adam
  - override /schedule: cosine

data:
  test_fraction: 0.1
  validation: 0.1
model:
  hidden: 50
optimizer:
  lr: 0.04
train:
  epochs: 2000
  batch_size: 128

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data.split_seed: range(20)
      optimizer.weight_decay: 0.0001,0.0002,0.0004
