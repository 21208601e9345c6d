# @package _global_
# For `compare`: every built-in optimizer on the suite. See docs/league.md.
defaults:
  - suite
  - _self_

compare:
  baseline: adamw

hydra:
  sweeper:
    params:
      optimizer: glob(*)
