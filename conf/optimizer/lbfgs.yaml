name: lbfgs
