name: transformer
module: bundled:transformer.py:Transformer
