"""Users' PyTorch modules as architectures. Only `source` and `excerpt` do without PyTorch.

source                  finds the class or function that builds one, with its settings and code
excerpt                 the code of one that has no file of its own, as in a notebook
building                builds it for some data
facts                   tries it, to find its faults, the roles of its weights and its cost
instance                the one copy that serves every run
passes                  its loss, gradient and curvature for a stack of runs
convolutions, dropout   our stand-ins for two of PyTorch's layers
network                 all this as an `Architecture`
"""
