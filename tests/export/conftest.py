import numpy as np
import pandas as pd
import pytest

# Text that would end a string, run in a spreadsheet, or clash with a name of the export's own.
QUOTED, FORMULA = 'it\'s "odd", \\ {{ 温度 }}"""', "=1+1"


@pytest.fixture(scope="session")
def samples():
    """A table with awkward names, a constant, categories, a rare one among them, and gaps."""
    rng, rows = np.random.default_rng(0), 120
    table = pd.DataFrame({name: rng.normal(5, 2, rows) for name in (QUOTED, "value_0", "split")})
    table["constant"] = 0.1
    table[FORMULA] = rng.choice(["+clay", "007", "sand, fine"], rows)
    table.loc[3, FORMULA] = "peat"
    signal = np.sin(table[QUOTED]) + 0.3 * table["split"] + (table[FORMULA] == "007")
    table["yield"] = np.exp(signal / 2 + rng.normal(0, 0.05, rows))
    table["mass"] = 100 * signal + rng.normal(0, 5, rows)
    table["grade"] = pd.qcut(signal, 3, labels=[2, 10, 30]).astype(int)
    table.loc[::11, "value_0"] = np.nan
    table.loc[5::17, FORMULA] = None
    return table
