"""The loader that every stored `MLmodel` file names, so this module must keep its path."""

from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.training import Model


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, table: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """One column a target, in original units."""
        table, preprocessor = pd.DataFrame(table), self._model.preprocessor
        predicted = self._model.predict(preprocessor.read(table).x)
        return pd.DataFrame(predicted, table.index, list(preprocessor.targets))


def _load_pyfunc(path: str) -> _Predictor:
    folder = Path(path).parent
    return _Predictor(Model.from_files(lambda name: (folder / name).read_bytes()))
