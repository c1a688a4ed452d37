import numpy as np
import pytest
import scipy.optimize
import sklearn.decomposition as incumbent
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.exceptions import ConvergenceWarning

from fastdr import FactorAnalysis, reference
from tests.support import assert_same_axes, dataset, normal, r_table, r_values

heywood_allowed = pytest.mark.filterwarnings("ignore:Heywood")


def factors(n=800, d=12, k=3, noise=1.0):
    return normal(n, k) @ normal(k, d, seed=1) + noise * normal(n, d, seed=2) + 4


def by_size(loadings):
    return np.asarray(loadings)[:, np.argsort(-np.square(loadings).sum(axis=0))]


@heywood_allowed
@pytest.mark.parametrize("name", ["bfi25_5", "mtcars_3", "mtcars_5", "swiss_2", "attitude_2"])
def test_equals_r(name):
    expected, X = r_values("factanal")[name], r_table(name.split("_")[0])

    def fit(**options):
        return FactorAnalysis(expected["factors"], **options).fit(X)

    model = fit()
    assert_allclose(model.uniquenesses_, expected["tight"]["uniquenesses"], atol=1e-5)
    test = [expected[key] for key in ("chi_square", "dof", "p_value")]
    assert_allclose([model.chi_square_, model.dof_, model.p_value_], test, 1e-4)
    assert_same_axes(by_size(model.loadings_), expected["loadings_unrotated"], 2e-3)
    assert_same_axes(
        fit(rotation="varimax").loadings_, by_size(expected["varimax_tight_raw"]), 2e-3
    )
    assert_same_axes(fit(rotation="promax").loadings_, expected["loadings_promax"], 3e-2)
    turn = np.linalg.lstsq(model.loadings_, expected["loadings_varimax"])[0]
    for kind in ("regression", "bartlett"):
        scores = fit(scores=kind).transform(X[:50]) @ turn * (1 - 1 / len(X)) ** 0.5
        assert_allclose(scores, expected[f"scores_{kind}_varimax_first50"], atol=2e-3)


def test_finds_the_five_traits():
    X = dataset("bfi")
    model = FactorAnalysis(5, rotation="varimax").fit(X[~np.isnan(X).any(axis=1)])
    main = np.abs(model.loadings_).argmax(axis=1).reshape(5, 5)
    assert (main == main[:, :1]).all() and len(set(main[:, 0])) == 5


@pytest.mark.parametrize("shape", [(800, 12), (900, 170), (40, 300)])
@pytest.mark.parametrize("rotation", [None, "varimax", "quartimax"])
def test_equals_scikit_learn_run_to_convergence(shape, rotation):
    X = factors(*shape)
    X /= X.std(axis=0)
    ours = FactorAnalysis(3, rotation=rotation).fit(X)
    theirs = incumbent.FactorAnalysis(3, tol=1e-9, svd_method="lapack", rotation=rotation).fit(X)
    assert_allclose(ours.noise_variance_, theirs.noise_variance_, atol=1e-4)
    if rotation == "quartimax":  # scikit-learn stops short of the maximum
        assert np.sum(ours.components_**4) >= np.sum(theirs.components_**4) * (1 - 1e-5)
    else:
        assert_same_axes(by_size(ours.components_.T), by_size(theirs.components_.T), 2e-2)
    assert ours.loglike_[-1] >= theirs.loglike_[-1] - 1e-6
    assert ours.score(X) * len(X) == pytest.approx(ours.loglike_[-1])


def test_reference_units_and_weights():
    X, weights = factors(), np.arange(800) % 3
    expected = reference.FactorAnalysis(3).fit_transform(X)
    assert_same_axes(FactorAnalysis(3).fit_transform(X), expected, 1e-5)
    moved = X * 10.0 ** np.arange(-30, 30, 5)
    moved[:, 6] += 1e8
    for rotation in ("varimax", "promax"):
        model = FactorAnalysis(3, rotation=rotation)
        assert_allclose(model.fit_transform(moved), model.fit_transform(X), atol=1e-5)
    repeated = FactorAnalysis(3).fit(np.repeat(X, weights, axis=0))
    assert_allclose(
        FactorAnalysis(3).fit(X, sample_weight=weights).components_, repeated.components_, atol=1e-6
    )


@pytest.mark.parametrize("rotation", [None, "varimax", "quartimax", "promax", "oblimin"])
def test_rotation_keeps_the_model(rotation):
    X = factors()
    model, plain = FactorAnalysis(3, rotation=rotation).fit(X), FactorAnalysis(3).fit(X)
    covariance = model.components_.T @ model.factor_correlation_ @ model.components_ + np.diag(
        model.noise_variance_
    )
    assert_allclose(model.factor_correlation_.diagonal(), 1)
    assert_allclose(covariance, plain.get_covariance())
    assert_allclose(model.get_precision(), np.linalg.inv(covariance))
    assert_allclose(
        model.score_samples(X), multivariate_normal(X.mean(axis=0), covariance).logpdf(X)
    )
    assert_allclose(*(m.inverse_transform(m.transform(X)) for m in (model, plain)))


def test_oblimin_is_the_minimum():
    X = factors()
    loadings = FactorAnalysis(3).fit(X).loadings_

    def quartimin(turned):
        return np.triu(np.square(turned).T @ np.square(turned), 1).sum()

    def at(axes):
        axes = axes.reshape(3, 3)
        return quartimin(loadings @ np.linalg.inv(axes / np.linalg.norm(axes, axis=0)).T)

    best = min(scipy.optimize.minimize(at, normal(9, seed=seed)).fun for seed in range(5))
    assert quartimin(FactorAnalysis(3, rotation="oblimin").fit(X).loadings_) <= best + 1e-8


def test_heywood_case():
    white = np.linalg.qr(np.column_stack([np.ones(100), normal(100, 3)]))[0][:, 1:]
    X = white @ np.linalg.cholesky([[1, 0.8, 0.7], [0.8, 1, 0.4], [0.7, 0.4, 1]]).T
    with pytest.warns(UserWarning, match="Heywood"):
        assert_allclose(FactorAnalysis(1).fit(X).uniquenesses_, [0.005, 0.36, 0.51], atol=5e-3)


def test_little_noise_is_no_heywood_case():
    assert_allclose(FactorAnalysis(3).fit(factors(5000, noise=1e-3)).noise_variance_, 1e-6, 0.2)


def test_constant_column_and_bad_input():
    X = factors()
    padded = FactorAnalysis(3).fit_transform(np.column_stack([np.full(800, 0.1), X]))
    assert_allclose(padded, FactorAnalysis(3).fit_transform(X), atol=1e-6)
    with pytest.warns(ConvergenceWarning):
        FactorAnalysis(3, max_iter=1).fit(X)
    for options in ({"n_components": 13}, {"rotation": "spin"}, {"noise_variance_init": [1]}):
        with pytest.raises(ValueError, match=next(iter(options))):
            FactorAnalysis(**options).fit(X)
