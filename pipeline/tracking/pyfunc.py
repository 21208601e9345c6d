"""The loader that every stored `MLmodel` file names, so this module must keep its path."""

from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import PipelineError
from pipeline.tables import prepare
from pipeline.training import Model


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, table: Any, params: Any = None) -> pd.DataFrame:
        """One column a target, in original units. Classes also get their probabilities.

        An array's columns are the model's inputs, in their order.
        """
        model, index = self._model, table.index if isinstance(table, pd.DataFrame) else None
        if isinstance(table, str | Path):  # A request to a served model must not name a file.
            raise PipelineError("The model takes a table or an array, and no file's name.")
        predicted = model.predict_table(prepare(model.preprocessor, table))
        return pd.DataFrame(model.columns(predicted, prefix=""), index)


def _load_pyfunc(path: str) -> _Predictor:
    folder = Path(path).parent
    return _Predictor(Model.from_files(lambda name: (folder / name).read_bytes()))
