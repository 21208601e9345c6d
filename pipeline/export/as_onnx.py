"""A model as an ONNX graph, from a table's unscaled columns to the columns of `predict`."""

import json
from collections.abc import Callable, Container
from functools import partial, reduce
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from pipeline.datasets import Category, Preprocessor, Quantity, Scaling
from pipeline.grouping import grouped
from pipeline.models import Mlp
from pipeline.tables.cells import Cells, Kind
from pipeline.tables.spec import Reading
from pipeline.text import unused_name
from pipeline.training import Member, Model
from pipeline.version import __version__

# Old versions, so that a colleague's runtime need not be new.
OPSETS, IR_VERSION = {"": 14, "ai.onnx.ml": 2}, 7
UNKNOWN, GAP = -1, -2  # the codes of a label that no network has seen, and of no label
DOUBLE, FLOAT = TensorProto.DOUBLE, TensorProto.FLOAT
INT64, STRING = TensorProto.INT64, TensorProto.STRING
Column = Quantity | Category


class _Graph:
    """Collects nodes. A value is known by its name, and anything else given is a constant."""

    def __init__(self, taken: Container[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names = (name for n in count() if (name := f"value_{n}") not in taken)

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = output or next(self._names)
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype({"f": np.float64, "i": np.int64}.get(array.dtype.kind, array.dtype))
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return self.constants[-1].name


def onnx_file(model: Model, description: str, outside_column: str) -> bytes:
    """The model must be of built-in networks, and for a table."""
    known = model.preprocessor
    graph, reading = _Graph(set(known.inputs)), Reading.from_json(known.reading)
    columns = _columns(known)
    read = {column.name: _read(graph, column, reading) for column in columns}

    def in_any_column(test: Callable[[_Graph, Column, str], str]) -> str:
        return reduce(partial(graph.add, "Or"), (test(graph, c, read[c.name]) for c in columns))

    # As in `predict`, a row with a gap is skipped unless training filled gaps in.
    fills_gaps = reading.missing in ("median", "zero")
    is_skipped = graph.add("And", in_any_column(_has_gap), not fills_gaps)
    is_outside = graph.add("And", in_any_column(_is_outside), graph.add("Not", is_skipped))
    results = [(graph.add("Cast", is_outside, to=INT64), INT64)]
    results += _results(
        graph, known.classes, _mean(graph, model, read), len(known.outputs), is_skipped
    )

    outputs, names = [], [outside_column, *model.columns(np.empty((0, len(known.outputs))))]
    for name, (values, kind) in zip(names, results, strict=True):
        output = graph.add("Squeeze", values, [1], output=unused_name(name, known.inputs))
        outputs.append(helper.make_tensor_value_info(output, kind, ["N"]))
    inputs = [
        helper.make_tensor_value_info(c.name, STRING if isinstance(c, Category) else DOUBLE, ["N"])
        for c in columns
    ]
    whole = helper.make_graph(graph.nodes, "model", inputs, outputs, graph.constants)
    return _described(whole, known, description).SerializeToString()


def _columns(preprocessor: Preprocessor) -> list[Column]:
    return [each for each in preprocessor.input_columns if isinstance(each, Column)]


def _mean(graph: _Graph, model: Model, read: dict[str, str]) -> str:
    """The members' mean prediction, as `(N, outputs)`."""
    predictions = []
    for members in grouped(model.members, lambda member: id(member.preprocessor)).values():
        x = _scaled(graph, members[0].preprocessor, model.preprocessor, read)
        predictions += [_restored(graph, m.preprocessor, _network(graph, m, x)) for m in members]
    total = reduce(partial(graph.add, "Add"), predictions)
    return graph.add("Div", total, float(len(predictions)))


def _read(graph: _Graph, column: Column, reading: Reading) -> str:
    """An input as `(N, 1)`: numbers with NaN for a gap, or the codes of labels."""
    marks = reading.marks_of(column.name)
    if isinstance(column, Category):
        codes = dict.fromkeys(["", *marks], GAP) | {c: at for at, c in enumerate(column.categories)}
        values = graph.add(
            "LabelEncoder",
            column.name,
            domain="ai.onnx.ml",
            keys_strings=list(codes),
            values_int64s=list(codes.values()),
            default_int64=UNKNOWN,
        )
    else:
        values = column.name
        for mark in _numbers_among(marks):
            values = graph.add("Where", graph.add("Equal", values, mark), np.nan, values)
    return graph.add("Unsqueeze", values, [1])


def _numbers_among(marks: list[str]) -> list[float]:
    numerals = Cells.of_objects(marks).numerals
    return numerals.values[numerals.kinds == Kind.NUMBER].tolist()


def _scaled(graph: _Graph, own: Preprocessor, known: Preprocessor, read: dict[str, str]) -> str:
    """The inputs of the networks that have this preprocessor. The codes are those of `known`."""
    labels = {c.name: c.categories for c in known.input_columns if isinstance(c, Category)}
    parts = []
    for column in _columns(own):
        values = read[column.name]
        if isinstance(column, Category):
            code_of = {label: at for at, label in enumerate(labels[column.name])}
            if column.fill is not None:
                is_gap = graph.add("Equal", values, GAP)
                values = graph.add("Where", is_gap, code_of[column.fill], values)
            is_label = graph.add("Equal", values, [code_of[label] for label in column.categories])
            parts.append(graph.add("Cast", is_label, to=DOUBLE))
        else:
            if column.fill is not None:
                values = graph.add("Where", _is_nan(graph, values), column.fill, values)
            centre, spread = _centre_and_spread(column, own.scaling)
            factor = 0.0 if column.min == column.max else 1 / spread
            parts.append(graph.add("Mul", graph.add("Sub", values, centre), factor))
    return graph.add("Concat", *parts, axis=1)


def _centre_and_spread(column: Quantity, scaling: Scaling) -> tuple[float, float]:
    if scaling == "minmax":
        return (column.max + column.min) / 2, (column.max - column.min) / 2
    return column.mean, column.std


def _is_nan(graph: _Graph, values: str) -> str:
    """Older runtimes have IsNaN for float32 only."""
    return graph.add("Not", graph.add("Equal", values, values))


def _network(graph: _Graph, member: Member, x: str) -> str:
    mlp = member.architecture
    assert isinstance(mlp, Mlp)
    parts = mlp.layout.split(member.weights)
    functions = [mlp.activation] * (len(mlp.widths) - 2) + [mlp.output]
    for matrix, bias, function in zip(parts[::2], parts[1::2], functions, strict=True):
        x = _activated(graph, function, graph.add("Gemm", x, matrix, bias, transB=1))
    return x


def _activated(graph: _Graph, function: str, x: str) -> str:
    if function == "linear":
        return x
    if function != "gelu":
        return graph.add(function.capitalize(), x)
    # onnxruntime has Erf for float32 only.
    erf = graph.add("Erf", graph.add("Cast", graph.add("Div", x, 2**0.5), to=FLOAT))
    share = graph.add("Div", graph.add("Add", graph.add("Cast", erf, to=DOUBLE), 1.0), 2.0)
    return graph.add("Mul", x, share)


def _restored(graph: _Graph, own: Preprocessor, outputs: str) -> str:
    """In the targets' units, or as probabilities."""
    targets = [column for column in own.target_columns if isinstance(column, Quantity)]
    if not targets:
        return graph.add("Softmax", outputs, axis=1)
    centres, spreads = zip(*(_centre_and_spread(c, own.scaling) for c in targets), strict=True)
    values = graph.add("Add", graph.add("Mul", outputs, spreads), centres)
    return graph.add("Exp", values) if targets[0].transform else values


def _has_gap(graph: _Graph, column: Column, values: str) -> str:
    return (
        graph.add("Equal", values, GAP) if isinstance(column, Category) else _is_nan(graph, values)
    )


def _is_outside(graph: _Graph, column: Column, values: str) -> str:
    if isinstance(column, Category):
        return graph.add("Equal", values, UNKNOWN)
    return graph.add(
        "Or", graph.add("Less", values, column.min), graph.add("Greater", values, column.max)
    )


def _results(
    graph: _Graph, classes: tuple[str, ...], mean: str, width: int, is_skipped: str
) -> list[tuple[str, int]]:
    """The values and the type of each column of predictions. A skipped row is blank."""
    columns = []
    if classes:
        likeliest = graph.add("ArgMax", graph.add("Cast", mean, to=FLOAT), axis=1)
        places = graph.add("Where", is_skipped, len(classes), likeliest)
        columns.append((graph.add("Gather", np.array([*classes, ""], object), places), STRING))
    mean = graph.add("Where", is_skipped, np.nan, mean)
    return columns + [(graph.add("Gather", mean, [at], axis=1), DOUBLE) for at in range(width)]


def _described(graph: GraphProto, known: Preprocessor, description: str) -> ModelProto:
    """The file's metadata says what each input was in training."""
    whole = helper.make_model(
        graph,
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in OPSETS.items()],
        producer_name="optimizer-pipeline",
        producer_version=__version__,
        doc_string=description,
    )
    categories = {c.name: c.categories for c in known.input_columns if isinstance(c, Category)}
    ranges = {c.name: [c.min, c.max] for c in known.input_columns if isinstance(c, Quantity)}
    helper.set_model_props(
        whole, {"categories": json.dumps(categories), "ranges": json.dumps(ranges)}
    )
    return whole
