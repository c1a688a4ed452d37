"""Inputs and comparisons that the tests and the benchmarks share."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_swiss_roll


def data_path(name):
    if not os.environ.get("FASTDR_DATA"):
        pytest.skip("needs real data: set FASTDR_DATA")
    return Path(os.environ["FASTDR_DATA"]) / name


def dataset(name, key="X"):
    return np.load(data_path(f"{name}.npz"))[key]


def r_values(name):
    return json.loads(data_path(f"r_reference/{name}.json").read_text())


def r_frame(name):
    import pandas as pd

    return pd.read_csv(data_path(f"r_reference/{name}.csv"), index_col=0)


def r_table(name):
    return r_frame(name).select_dtypes("number").to_numpy(float)


def roll(n):
    return make_swiss_roll(n, noise=0.05, random_state=0)[0]


def fashion(n, dtype=np.float64):
    return np.divide(dataset("fashion_mnist")[:n], 255, dtype=dtype)


def noise(n, d):
    return np.random.default_rng(0).random((n, d))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def stretched():
    return normal(2000, 3) * [3, 2, 1]


def from_edges(n, tails, heads, weights):
    _, first = np.unique(np.asarray(tails, int) * n + heads, return_index=True)
    ends = np.asarray(tails, np.int32)[first], np.asarray(heads, np.int32)[first]
    return sp.csr_array((np.asarray(weights, float)[first], ends), shape=(n, n))


def awkward(kind, n):
    rng = np.random.default_rng(0)
    order = rng.permutation(n)
    tails, heads = {
        "chain": (order[:-1], order[1:]),
        "star": (np.full(n - 1, order[0]), order[1:]),
        "random": (rng.integers(0, n, 4 * n), rng.integers(0, n, 4 * n)),
    }[kind]
    return from_edges(n, tails, heads, rng.random(len(tails)))


def dense(result):
    return result.toarray() if sp.issparse(result) else result


def axis_error(found, expected):
    """The largest difference between two embeddings, up to signs, over the spread of the second."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    assert found.shape == expected.shape
    signs = np.where((found * expected).sum(axis=0) < 0, -1, 1)
    return np.abs(found * signs - expected).max() / expected.std(axis=0).max()


def assert_same_axes(found, expected, tolerance=1e-6):
    assert axis_error(found, expected) <= tolerance
