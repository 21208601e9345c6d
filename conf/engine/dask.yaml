name: dask
address: null  # as in tcp://scheduler:8786
