import numpy as np
import pytest
import sklearn.decomposition as incumbent
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from fastdr import FastICA, reference
from tests.support import dataset, normal, r_table, r_values

rng = np.random.default_rng(0)
SOURCES = np.column_stack([rng.laplace(size=3001), rng.random(3001), np.sign(normal(3001))])
MIXED = SOURCES @ normal(3, 3) + 2


def matches(found, expected):
    return np.abs(np.corrcoef(found.T, expected.T)[: found.shape[1], found.shape[1] :]).max(axis=0)


def cube(x):
    return x**3, (3 * x**2).mean(axis=-1)


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
@pytest.mark.parametrize(
    "options",
    [
        {"fun": "exp"},
        {"fun": "cube"},
        {"fun": cube},
        {"fun_args": {"alpha": 1.5}},
        {"whiten": "arbitrary-variance"},
    ],
)
def test_follows_scikit_learn_step_for_step(algorithm, options):
    ours, theirs = (
        kind(algorithm=algorithm, random_state=1, **options)
        for kind in (FastICA, incumbent.FastICA)
    )
    found, expected = ours.fit_transform(MIXED), theirs.fit_transform(MIXED)
    assert ours.n_iter_ == theirs.n_iter_
    assert_allclose(matches(found, expected), 1, 1e-10)
    assert_allclose(found.std(axis=0), expected.std(axis=0))
    assert_allclose(ours.mixing_, np.linalg.pinv(ours.components_))
    assert_allclose(np.abs(ours.whitening_), np.abs(theirs.whitening_))
    negentropy = (np.log(np.cosh(found / found.std(axis=0))).mean(axis=0) - 0.374567207) ** 2
    assert_allclose(ours.negentropy_, np.sort(negentropy)[::-1], 1e-5)
    single = ours.fit_transform(MIXED.astype(np.float32))
    assert_allclose(single, found, atol=1e-3 * found.std())


def test_early_steps_in_float32_end_at_the_same_place():
    X = rng.laplace(size=(20_000, 8)) @ normal(8, 8)
    ours, theirs = (kind(tol=1e-12, random_state=0) for kind in (FastICA, incumbent.FastICA))
    assert_allclose(matches(ours.fit_transform(X), theirs.fit_transform(X)), 1, 1e-12)


def test_reference():
    found = FastICA(tol=1e-12, random_state=0).fit_transform(MIXED)
    assert_allclose(matches(found, reference.FastICA(3).fit_transform(MIXED)), 1, 1e-9)


def test_equals_r():
    expected, X = r_values("fastica")["foetal_ecg"], r_table("foetal_ecg")
    white = (X - X.mean(axis=0)) @ expected["K"]
    model = FastICA(whiten=False, w_init=np.eye(8), tol=1e-12, max_iter=5000).fit(white)
    assert_allclose(np.abs(model.components_ @ expected["W"]).max(axis=0), 1, 1e-9)


def test_separates_the_foetal_heartbeat():
    X = dataset("foetal_ecg")

    def rates(signals):
        energy = np.square(signals - signals.mean(axis=0)).T
        energy -= energy.mean(axis=1, keepdims=True)
        lags = [
            90 + np.correlate(e, e, "full")[len(e) + 89 : len(e) + 210].argmax() for e in energy
        ]
        return 60 * 250 / np.array(lags)

    assert (rates(X) < 100).all()  # the mother's beat rules every channel
    assert (np.abs(rates(FastICA(random_state=0).fit_transform(X)) - 134) < 5).any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["first", "last", "referenced"])
def test_lost_rank(kind, dtype):
    four = SOURCES @ normal(3, 4)
    X = {
        "first": np.insert(MIXED, 0, 7.1, axis=1),
        "last": np.insert(MIXED, 3, 7.1, axis=1),
        "referenced": four - four.mean(axis=1, keepdims=True),
    }[kind].astype(dtype)
    model = FastICA(random_state=0)
    found = model.fit_transform(X)
    assert found.shape[1] == 3 and (matches(found, SOURCES) > 0.99).all()
    assert_allclose(model.inverse_transform(found), X, atol=1e-4)
    with pytest.warns(UserWarning, match="rank 3"):
        assert_allclose(
            FastICA(4, random_state=0).fit_transform(X), np.pad(found, ((0, 0), (0, 1)))
        )


def test_bad_input():
    with pytest.warns(ConvergenceWarning):
        FastICA(max_iter=1, random_state=0).fit(MIXED)
    for options in (
        {"n_components": 4},
        {"fun": "sine"},
        {"w_init": np.eye(2)},
        {"fun_args": {"alpha": 3}},
    ):
        with pytest.raises(ValueError, match=next(iter(options))):
            FastICA(**options).fit(MIXED)
