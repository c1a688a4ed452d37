import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import cdist, pdist, squareform

from fastdr import stress
from fastdr.kernels.stress.objective import RankStress, Stress
from fastdr.kernels.stress.order import sorted_pairs
from fastdr.kernels.stress.triangle import from_square
from fastdr.runtime.threads import Workers
from tests.support import noise, normal

pytestmark = pytest.mark.usefixtures("every_build")
KINDS = ["raw", "normalized", "sammon", "nonmetric"]


def textbook(kind, t, d, w, ties):
    known = ~np.isnan(t) & (w > 0) & ((t != 0) | (kind in KINDS[:2]))
    t, d, w = t[known], d[known], w[known]
    if kind == "sammon":
        return np.sum(w * (d - t) ** 2 / t) / np.sum(w * t)
    if kind == "nonmetric":
        order = np.lexsort((d, t))
        t, d, w = t[order], d[order], w[order]
        group = np.arange(len(t)) if ties == "primary" else np.unique(t, return_inverse=True)[1]
        mass = np.bincount(group, w)
        t = isotonic_regression(np.bincount(group, w * d) / mass, weights=mass).x[group]
    raw = np.sum(w * (d - t) ** 2)
    return raw if kind == "raw" else (raw / np.sum(w * d**2)) ** 0.5


@given(
    n=st.sampled_from([9, 33, 420]),
    k=st.integers(1, 5),
    kind=st.sampled_from(KINDS),
    ties=st.sampled_from(["primary", "secondary"]),
    weighted=st.booleans(),
    missing=st.booleans(),
)
def test_stress_equals_its_formula(n, k, kind, ties, weighted, missing):
    X, Z = np.round(normal(n, 3) * 1.5), normal(n, k, seed=1)
    t, w = pdist(X), np.round(noise(n * (n - 1) // 2, 1)[:, 0] * 4) if weighted else None
    t[::7] += np.nan if missing else 0
    options = {"kind": kind, "ties": ties, "weights": squareform(w) if weighted else None}
    found = (
        stress(squareform(t), Z, metric="precomputed", **options)
        if missing
        else stress(X, Z, **options)
    )
    assert found == pytest.approx(
        textbook(kind, t, pdist(Z), w if weighted else np.ones(len(t)), ties), rel=1e-10
    )


@pytest.mark.parametrize("kind", ["metric", "sammon", "primary", "secondary"])
@pytest.mark.parametrize(("n", "k"), [(13, 1), (21, 2), (1500, 2), (30, 3), (17, 6)])
def test_gradient(kind, n, k):
    X, Z = np.round(normal(n, 4)), normal(n, k, seed=1)
    targets, weights = from_square(cdist(X, X), float), from_square(noise(n, n), float)
    targets[::5] = np.nan
    if kind in ("metric", "sammon"):
        function = Stress(n, targets, 2.0, weights, kind == "sammon", Workers())
    else:
        function = RankStress(n, targets, weights, kind == "primary", Workers())
    for seed in range(3):
        step = normal(n, k, seed=seed + 2) * 1e-6
        difference = (function(Z + step)[0] - function(Z - step)[0]) / 2
        assert_allclose(np.sum(function(Z)[1] * step), difference, 1e-5, 1e-14)


@pytest.mark.parametrize("n", [2, 9, 700])
@pytest.mark.parametrize("decimals", [0, 9])
def test_sorted_pairs(n, decimals):
    square = np.round(normal(n, n) + 1, decimals)
    square[::7, ::5] = np.nan
    targets = square[np.tril_indices(n, -1)]
    pairs, ranked, runs = sorted_pairs(targets, n, Workers())
    assert np.array_equal(ranked, np.sort(targets[targets > 0]))
    assert np.array_equal(square[pairs >> 16, pairs & 0xFFFF], ranked)
    assert len(set(pairs)) == len(pairs) == sum(run.stop - run.start for run in runs)
    assert all(ranked[run.start - 1] < ranked[run.start] for run in runs[1:])
