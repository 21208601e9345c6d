"""The fastest way outside this project to train many small networks: jit(vmap(scan)) with Optax.

    python jax_vmap.py TABLE.csv RUNS HIDDEN EPOCHS float64 [BATCH]

Trains RUNS tanh networks with RMSProp on the table (last column is the target) and tracks nothing.
Prints the wall seconds of the first call (with compilation) and of the second. With BATCH, which
must divide RUNS, each call is made of several, of that many runs each.
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax

path, runs, hidden, epochs, dtype = sys.argv[1], *map(int, sys.argv[2:5]), sys.argv[5]
jax.config.update("jax_enable_x64", dtype == "float64")
table = np.loadtxt(path, delimiter=",", skiprows=1)
scaled = jnp.asarray((2 * (table - table.min(0)) / np.ptp(table, axis=0) - 1).T)
x, y = scaled[:-1], scaled[-1:]


def loss(weights):
    w1, b1, w2, b2 = weights
    return 0.5 * ((jnp.tanh(w2 @ jnp.tanh(w1 @ x + b1) + b2) - y) ** 2).sum()


@jax.jit
@jax.vmap
def train(weights, lr):
    rule = optax.rmsprop(lr, decay=0.9, eps=1e-6)

    def step(carry, _):
        weights, state = carry
        value, grads = jax.value_and_grad(loss)(weights)
        updates, state = rule.update(grads, state)
        return (optax.apply_updates(weights, updates), state), 2 * value

    return jax.lax.scan(step, (weights, rule.init(weights)), length=epochs)


rng = np.random.default_rng(0)
shapes = [(hidden, len(x)), (hidden, 1), (1, hidden), (1, 1)]
batch = int(sys.argv[6]) if len(sys.argv) > 6 else runs
starts = [
    [jnp.asarray(rng.uniform(-1, 1, (batch, *shape))) for shape in shapes]
    for _ in range(runs // batch)
]
for label in ("cold", "warm"):
    began = time.perf_counter()
    jax.block_until_ready([train(start, jnp.full(batch, 0.01)) for start in starts])
    print(f"{label} {time.perf_counter() - began:.3f}")
