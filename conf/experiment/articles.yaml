# @package _global_
# The articles' three rules at the articles' settings, over 20 seeds.
train:
  trace: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      optimizer: rmsprop,adamax,nadam
      seed: range(20)
