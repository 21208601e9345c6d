# @package _global_
# For `compare`: small networks on six noiseless formulas, where second-order rules belong.
# The allowance buys Levenberg-Marquardt 100 to 250 steps. See docs/league.md.
compare:
  folds: 5
  repeats: 2
  trials: 8
  seeds: 1

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      problem: friedman1,friedman2,friedman3,franke,borehole,circuit
