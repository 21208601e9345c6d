"""Files that work without this project: a model as ONNX, and its training as a PyTorch script."""
