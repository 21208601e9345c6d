"""A layout's views cover each weight once, whatever its tensors are."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pipeline.models import Layout, Mlp, Tensor


def sizes(fewest):
    return st.lists(st.integers(1, 4), min_size=fewest, max_size=4).map(tuple)


vectors = st.builds(Tensor, st.text(), sizes(0), st.just("vector"))
matrices = st.builds(Tensor, st.text(), sizes(2), st.sampled_from(["hidden", "embedding"]))
plain_layouts = st.lists(vectors | matrices, min_size=1).map(tuple).map(Layout)


@given(plain_layouts | sizes(2).map(lambda widths: Mlp(widths).layout))
def test_blocks_and_parts_are_views_of_the_same_numbers(layout):
    flat = np.arange(2 * layout.size).reshape(2, -1)
    parts, blocks = layout.split(flat[1]), layout.blocks(flat)
    assert_array_equal(layout.join(parts), flat[1])
    for tensor, part, (name, is_bias, values) in zip(layout.tensors, parts, blocks, strict=True):
        assert (name, is_bias, part.shape) == (tensor.name, tensor.role == "vector", tensor.shape)
        assert_array_equal(values[1].ravel(), part.ravel())
        part[...] = -1
        values[0] = -1
    assert (flat == -1).all()
