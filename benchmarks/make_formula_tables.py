"""Writes data/formulas/: six well-known test functions at random points, without noise.

python -m benchmarks.make_formula_tables
"""

import numpy as np
import pandas as pd
from sklearn import datasets

from pipeline.paths import bundled

ROWS = 400


def uniform(**ranges):
    random = np.random.RandomState(0)
    return pd.DataFrame({name: random.uniform(*ends, ROWS) for name, ends in ranges.items()})


def friedman(make, **options):
    x, y = make(ROWS, random_state=0, **options)
    return pd.DataFrame(x).rename(columns=lambda at: f"x{at + 1}").assign(y=y)


def franke():
    table = uniform(x1=(0, 1), x2=(0, 1))
    a, b = 9 * table.x1, 9 * table.x2
    return table.assign(
        y=0.75 * np.exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4)
        + 0.75 * np.exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
        + 0.5 * np.exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4)
        - 0.2 * np.exp(-((a - 4) ** 2) - (b - 7) ** 2)
    )


def borehole():
    t = uniform(
        rw=(0.05, 0.15),
        r=(100, 50_000),
        tu=(63_070, 115_600),
        hu=(990, 1110),
        tl=(63.1, 116),
        hl=(700, 820),
        length=(1120, 1680),
        kw=(9855, 12_045),
    )
    log = np.log(t.r / t.rw)
    resistance = log * (1 + 2 * t.length * t.tu / (log * t.rw**2 * t.kw) + t.tu / t.tl)
    return t.assign(flow=2 * np.pi * t.tu * (t.hu - t.hl) / resistance)


def circuit():
    t = uniform(
        rb1=(50, 150), rb2=(25, 70), rf=(0.5, 3), rc1=(1.2, 2.5), rc2=(0.25, 1.2), gain=(50, 300)
    )
    base, load = 12 * t.rb2 / (t.rb1 + t.rb2), t.gain * (t.rc2 + 9)
    total = (base + 0.74) * load + 11.35 * t.rf + 0.74 * t.rf * load / t.rc1
    return t.assign(voltage=total / (load + t.rf))


if __name__ == "__main__":
    tables = {
        "friedman1": friedman(datasets.make_friedman1, n_features=5),
        "friedman2": friedman(datasets.make_friedman2),
        "friedman3": friedman(datasets.make_friedman3),
        "franke": franke(),
        "borehole": borehole(),
        "circuit": circuit(),
    }
    for name, table in tables.items():
        table.to_csv(bundled("data") / "formulas" / f"{name}.csv", index=False, float_format="%.6g")
