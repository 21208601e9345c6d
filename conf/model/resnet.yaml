name: resnet
module: bundled:resnet.py:ResNet
