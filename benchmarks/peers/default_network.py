"""scikit-learn's default network on three quarters of a table, whose last column is the target.

python benchmarks/peers/default_network.py TABLE.csv
"""

import sys

import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import StandardScaler

train, test = train_test_split(pd.read_csv(sys.argv[1]).to_numpy(), random_state=0)
scaler = StandardScaler().fit(train)
train, test = scaler.transform(train), scaler.transform(test)
network = MLPRegressor(random_state=0).fit(train[:, :-1], train[:, -1])
print("R²", network.score(test[:, :-1], test[:, -1]))
