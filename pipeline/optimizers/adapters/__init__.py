"""PyTorch's and Optax's optimizers as rules. Each library is imported only for its own."""
