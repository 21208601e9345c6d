name: local
workers: null  # null: all cores, where the sweep is big enough to gain
