# @package _global_
# For `compare`: every optimizer on six small tables. See docs/league.md.
defaults:
  - override /model: article

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      optimizer: glob(*)
      data: soil,soil_full,biomass,car_prices,concrete,diabetes
