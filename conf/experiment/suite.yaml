# @package _global_
# For `compare`: the 20 independent bundled tables, with the default network. See docs/league.md.
# The verdict rests on the number of tables, so each gets less work than it would alone.
train:
  epochs: 200

compare:
  folds: 5
  repeats: 1
  trials: 8
  seeds: 1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      data: glob(*,exclude=[soil,mnist1d])
