name: gru
module: bundled:gru.py:Gru
