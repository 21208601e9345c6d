"""The loader that every stored `MLmodel` file names, so this module must keep its path."""

from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.errors import PipelineError
from pipeline.tables import prepare
from pipeline.text import listing
from pipeline.training import Model


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, table: Any, params: Any = None) -> pd.DataFrame:
        """One column a target, in original units. Classes also get their probabilities.

        An array's columns are the model's inputs, in their order.
        """
        model = self._model
        if not model.preprocessor.takes_arrays:
            table = pd.DataFrame(table)
            if all(isinstance(name, int) for name in table.columns.tolist()):
                table = _with_names(table, model.preprocessor.inputs)
        predicted = model.predict_table(prepare(model.preprocessor, table))
        index = table.index if isinstance(table, pd.DataFrame) else None
        return pd.DataFrame(model.columns(predicted, prefix=""), index)


def _with_names(table: pd.DataFrame, inputs: tuple[str, ...]) -> pd.DataFrame:
    if set(map(str, table.columns)) >= set(inputs):  # The training table's were numbers too.
        return table
    if table.shape[1] != len(inputs):
        raise PipelineError(
            f"The model takes a table with the columns {listing(inputs, 20)}, or an array "
            f"(rows, {len(inputs)}) with them in that order."
        )
    return table.set_axis(list(inputs), axis=1)


def _load_pyfunc(path: str) -> _Predictor:
    folder = Path(path).parent
    return _Predictor(Model.from_files(lambda name: (folder / name).read_bytes()))
