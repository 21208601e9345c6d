name: momentum
