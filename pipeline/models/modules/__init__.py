"""Users' PyTorch modules as architectures.

source    finds the class or function that builds one, with its settings and its saved code
excerpt   the code of one that has no file of its own, as in a notebook
network   trains and applies it. Only this imports PyTorch
"""
