"""A lazy array gives what NumPy gives, and reads no more than it must."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from cellcore.images import LazyArray

VALUES = np.arange(4 * 5 * 3).reshape(4, 5, 3)


def lazy(reads=None):
    def read(window):
        assert all(
            0 <= w.start < w.stop <= n and w.step > 0 for w, n in zip(window, VALUES.shape, strict=True)
        )
        (reads if reads is not None else []).append(VALUES[window].size)
        return VALUES[window]

    return LazyArray(VALUES.shape, VALUES.dtype, read)


@settings(max_examples=400)
@given(
    arrays.basic_indices(VALUES.shape, allow_newaxis=True)
    | arrays.integer_array_indices(VALUES.shape)
    | arrays.arrays(bool, VALUES.shape[:2])
    | st.tuples(st.integers(-4, 3), st.slices(5), st.lists(st.integers(-3, 2), max_size=3))
)
def test_any_index_gives_what_numpy_gives(index):
    result = lazy()[index]
    assert type(result) is type(VALUES[index])
    assert np.array_equal(result, VALUES[index])


@pytest.mark.parametrize("index", [4, -5, (0, 0, 0, 0), (..., ...), 1.0, "a", np.ones(3, bool)])
def test_a_wrong_index_is_an_index_error(index):
    with pytest.raises(IndexError):
        lazy()[index]


def test_only_what_is_asked_for_is_read():
    reads = []
    lazy(reads)[-1, ::-2, ..., 0]
    assert reads == [3]
