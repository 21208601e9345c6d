# @package _global_
# For `compare`: the 20 independent bundled tables, with the default network. See docs/suite.md.
# The verdict rests on the number of tables, so each gets less work than it would alone.
train:
  dtype: float32
  epochs: 200
  patience: 25

compare:
  trials: 16
  repeats: 1
  seeds: 1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: glob(*,exclude=soil)
