import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import fastdr
from fastdr.runtime import memory
from fastdr.runtime.arrays import as_matrix, check_finite
from fastdr.runtime.threads import Workers

VALUES = np.arange(12).reshape(4, 3)


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        (VALUES.tolist(), np.float64),
        (VALUES.astype(np.uint8), np.float64),
        (VALUES.astype(np.float16), np.float64),
        (VALUES.astype(object), np.float64),
        (VALUES.astype(">f4"), np.float32),
        (np.asfortranarray(VALUES, np.float32), np.float32),
        (np.repeat(VALUES * 1.0, 2, axis=1)[:, ::2], np.float64),
        (np.frombuffer(b"." + (VALUES * 1.0).tobytes(), offset=1).reshape(4, 3), np.float64),
        (pd.DataFrame(VALUES).astype("Int64"), np.float64),
        (pl.DataFrame(VALUES.astype(np.float32)), np.float32),
    ],
)
def test_any_real_array(given, dtype):
    found = as_matrix(given)
    assert found.dtype == dtype and found.flags.c_contiguous and found.flags.aligned
    assert_array_equal(found, VALUES)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (VALUES * 1j, "Complex"),
        (sp.csr_array(VALUES * 1j), "Complex"),
        ([[1, 2], [3]], "rectangular"),
        ([["a"]], "real numbers"),
        (VALUES.astype("M8[s]"), "datetime64"),
        (None, "2D"),
        (np.empty((3, 0)), "empty"),
        (np.ma.masked_equal(VALUES, 5), "NaN at row 1, column 2"),
        (pd.DataFrame({"a": [1, None], "b": [1, 2]}, dtype="Int64"), "NaN at row 1, column 0"),
    ],
)
def test_bad_arrays(given, message):
    with pytest.raises((ValueError, TypeError), match=message):
        as_matrix(given)


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("place", [(0, 0), (1234, 5), (2100, 1000)])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_first_bad_entry_is_named(place, bad):
    X = np.ones((2101, 1001), np.float32)
    X[place] = bad
    with pytest.raises(ValueError, match=f"at row {place[0]}, column {place[1]}"):
        check_finite(X, "X", Workers())


@pytest.mark.parametrize(
    ("form", "part", "at", "value"),
    [
        *((form, "indices", 1, value) for form in ("csr", "csc") for value in (-1, 4, 10**9)),
        *(("csr", "indptr", at, value) for at, value in ((0, 1), (1, 9), (2, 0), (4, 10**9))),
        ("bsr", "indices", 0, 77),
        ("coo", "row", 0, 10**9),
        ("coo", "col", 0, -3),
    ],
)
def test_malformed_sparse(form, part, at, value):
    matrix = sp.csr_array(np.ones((4, 4))).asformat(form)
    getattr(matrix, part)[at] = value
    for function in (fastdr.shortest_path, fastdr.pairwise_distances, fastdr.Isomap().fit):
        with pytest.raises(ValueError, match="malformed sparse"):
            function(matrix)


def test_repeated_sparse_entries_sum_in_a_copy():
    matrix = sp.csr_array(([1.0, 2.0, 3.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    assert as_matrix(matrix).data.tolist() == [2, 4]
    assert matrix.data.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 1024000),
        ({"proc/self/limits": "Max address space   500000   unlimited"}, 500000 - 102400),
        ({"sys/fs/cgroup/a/b/memory.max": "max"}, 1024000),
        (
            {
                "sys/fs/cgroup/a/memory.max": "9000",
                "sys/fs/cgroup/a/memory.current": "4000",
                "sys/fs/cgroup/a/memory.stat": "anon 1\ninactive_file 500",
            },
            5500,
        ),
    ],
)
def test_available_memory(files, expected, tmp_path):
    machine = {
        "proc/meminfo": "MemTotal: 5000 kB\nMemAvailable: 1000 kB",
        "proc/self/limits": "Max address space   unlimited   unlimited",
        "proc/self/status": "VmSize:  100 kB",
        "proc/self/cgroup": "3:cpu:/x\n0::/a/b",
    }
    for name, text in (machine | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.available_bytes(tmp_path) == expected
