name: signum
