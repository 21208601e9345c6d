name: cnn
module: bundled:cnn.py:Cnn
