from functools import reduce

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastdr.linalg.centred import project
from fastdr.linalg.moments import Moments, moments_of
from fastdr.linalg.scatter_operator import ScatterOperator
from fastdr.runtime.threads import Workers
from tests.support import normal

pytestmark = pytest.mark.usefixtures("every_build")


@given(
    shape=st.tuples(st.sampled_from([1, 2, 30, 700, 5000]), st.sampled_from([1, 7, 45])),
    classes=st.integers(1, 4),
    batches=st.integers(1, 5),
    weighted=st.booleans(),
    sparse=st.booleans(),
    offset=st.sampled_from([0, 2.0**40]),
    scale=st.sampled_from([1, 2.0**-600, 2.0**600]),
)
def test_batches_merge_into_the_moments_of_all(
    shape, classes, batches, weighted, sparse, offset, scale
):
    rng = np.random.default_rng(shape[0])
    X = np.round(normal(*shape) * 64) / 64 * (rng.random(shape) < (0.02 if sparse else 1))
    labels = rng.integers(0, classes, len(X))
    weights = rng.integers(0, 4, len(X)) * 1.0 if weighted else np.ones(len(X))
    moved = X.copy()
    moved[:, 0] += offset * (1 + labels)
    moved = (sp.csr_array if sparse else np.asarray)(moved * scale)
    parts = [
        moments_of(
            moved[rows],
            Workers(),
            weights[rows] if weighted else None,
            labels[rows] if classes > 1 else None,
            classes,
        )
        for rows in np.array_split(np.arange(len(X)), min(batches, len(X)))
    ]
    found, scatter = reduce(Moments.merged, parts).in_unit(scale), 0
    assert_allclose(found.weights, np.bincount(labels, weights, classes))
    for c in np.flatnonzero(found.weights):
        rows = np.repeat(X, (weights * (labels == c)).astype(int), axis=0)
        scatter += (rows - rows.mean(axis=0)).T @ (rows - rows.mean(axis=0))
        assert_allclose(found.means[c, 1:] / scale, rows.mean(axis=0)[1:], atol=1e-13)
    assert_allclose(found.scatter(), scatter, atol=1e-10)


@pytest.mark.parametrize("form", [np.float64, np.float32, sp.csr_array])
@pytest.mark.parametrize("weighted", [False, True])
def test_operator_and_projection(form, weighted):
    X = np.round(normal(1001, 83) * 8) / 8 * (normal(1001, 83, seed=1) > 1.5)
    weights = np.arange(1001) % 3.0 if weighted else None
    rows = X if weights is None else np.repeat(X, weights.astype(int), axis=0)
    centred, offset = rows - rows.mean(axis=0), 2.0**20 * (np.arange(83) == 4)
    source = ScatterOperator(form(X + offset), weights, Workers())
    for count in (8, 16):
        vectors = normal(count, 83)
        found = source.prepare().apply(vectors) * source.columns.unit**2
        assert_allclose(found, vectors @ centred.T @ centred, atol=1e-9)
        scores = project(source.X, source.columns.mean, vectors, Workers(), np.float64)
        assert_allclose(scores, (X - rows.mean(axis=0)) @ vectors.T, atol=1e-8)
    assert_allclose(source.columns.squares * source.columns.unit**2, np.square(centred).sum(axis=0))
