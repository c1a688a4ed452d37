import numpy as np
import pytest
import scipy.optimize
import sklearn.manifold
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fastdr import MDS, Sammon, reference, stress
from tests.support import noise, normal, r_table, r_values

PLANE = noise(60, 2)
MODELS = {"raw": MDS(), "sammon": Sammon(), "nonmetric": MDS(metric_mds=False)}
every_kind = pytest.mark.parametrize("kind", MODELS)


def model(kind, **options):
    return clone(MODELS[kind]).set_params(**options)


def r_distances(name):
    X = r_table(name.replace("_no_fertility", ""))[:, "no_fertility" in name :]
    return X if name == "eurodist" else cdist(X, X)


def with_gaps(X, share):
    return squareform(np.where(noise(len(pdist(X)), 1)[:, 0] < share, np.nan, pdist(X)))


@pytest.mark.parametrize("name", ["eurodist", "swiss", "swiss_no_fertility", "iris_unique"])
def test_sammon_reaches_rs_best(name):
    best = min(
        r_values("sammon")[name][run]["stress"] for run in ("default", "tight", "optim_lbfgsb")
    )
    assert Sammon(metric="precomputed").fit(r_distances(name)).stress_ < 1.01 * best


@pytest.mark.parametrize("name", ["eurodist", "swiss", "swiss_no_fertility"])
@pytest.mark.parametrize(("ties", "run"), [("primary", "primary"), ("secondary", "strong")])
def test_nonmetric_reaches_rs_best(name, ties, run):
    best, D = r_values("isomds")[name][f"monoMDS_{run}_ties"], r_distances(name)
    options = {"metric": "precomputed", "ties": ties}
    assert stress(D, best["points"], kind="nonmetric", **options) == pytest.approx(
        best["stress"], rel=1e-5
    )
    assert MDS(metric_mds=False, **options).fit(D).stress_ < 1.01 * best["stress"]


@pytest.mark.parametrize("metric_mds", [True, False])
@pytest.mark.parametrize("normalized", ["auto", True, False])
def test_no_worse_than_scikit_learn(metric_mds, normalized):
    X = normal(120, 5) * [3, 2, 1, 1, 1]
    options = {"metric_mds": metric_mds, "normalized_stress": normalized, "init": "classical_mds"}
    ours, theirs = (kind(**options).fit(X) for kind in (MDS, sklearn.manifold.MDS))
    assert (
        0.9 * theirs.stress_
        < ours.stress_
        <= 1.02 ** (not metric_mds and not normalized) * theirs.stress_
    )
    assert_allclose(ours.dissimilarity_matrix_, theirs.dissimilarity_matrix_, atol=1e-7)


@pytest.mark.parametrize(
    ("kind", "textbook"), [("raw", reference.MDS), ("sammon", reference.Sammon)]
)
def test_reference(kind, textbook):
    X = normal(30, 4) * [4, 3, 1, 0.5]
    expected = textbook(eps=1e-12, max_iter=5000).fit_transform(X)
    assert_allclose(pdist(model(kind, eps=1e-12).fit_transform(X)), pdist(expected), atol=1e-4)


@every_kind
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_reported_stress_units_and_copies(kind, metric):
    X = (normal(50, 4) * [3, 2, 1, 1])[np.arange(56) % 50]
    weights = squareform(noise(56 * 55 // 2, 1)[:, 0] * 3)
    fitted = model(kind, metric=metric).fit(X, weights=weights)
    assert fitted.stress_ == pytest.approx(
        stress(X, fitted.embedding_, kind=kind, metric=metric, weights=weights)
    )
    assert_array_equal(fitted.embedding_[50:], fitted.embedding_[:6])
    assert_array_equal(fitted.transform(X), fitted.embedding_)
    for scale in (1e-100, 7e90):
        scaled = model(kind, metric=metric).fit_transform(X * scale, weights=weights / scale)
        assert_allclose(
            scaled / (1 if kind == "nonmetric" else scale), fitted.embedding_, atol=1e-5
        )


@every_kind
def test_planar_data_has_no_stress(kind):
    assert model(kind).fit(PLANE @ np.linalg.qr(normal(5, 2))[0].T).stress_ < 1e-10
    assert not model(kind).fit_transform(np.ones((5, 3))).any()


@pytest.mark.parametrize("kind", ["raw", "sammon"])
@pytest.mark.parametrize("share", [0.3, 0.7])
def test_missing_pairs(kind, share):
    D = with_gaps(PLANE, share)
    fitted = model(kind, metric="precomputed").fit(D)
    assert_allclose(pdist(fitted.embedding_), pdist(PLANE), atol=1e-6)
    assert_array_equal(fitted.transform(D), fitted.embedding_)
    weighed = model(kind, metric="precomputed").fit_transform(
        np.nan_to_num(D, nan=99), weights=~np.isnan(D)
    )
    assert_allclose(weighed, fitted.embedding_, atol=1e-6)
    new = cdist(noise(70, 2)[60:], PLANE)
    placed = fitted.transform(np.where(np.arange(60) % 9 == 0, new, np.nan))
    assert_allclose(cdist(placed, fitted.embedding_), new, atol=1e-5)


def test_nonmetric_undoes_a_monotone_distortion():
    fitted = MDS(metric_mds=False, metric="precomputed").fit(cdist(PLANE, PLANE) ** 3)
    assert np.corrcoef(pdist(fitted.embedding_), pdist(PLANE))[0, 1] > 0.999
    new = cdist(noise(70, 2)[60:], PLANE)
    assert (
        np.corrcoef(cdist(fitted.transform(new**3), fitted.embedding_).ravel(), new.ravel())[0, 1]
        > 0.999
    )


@pytest.mark.usefixtures("every_build")
@pytest.mark.parametrize("kind", ["raw", "sammon"])
@pytest.mark.parametrize("k", [2, 4])
def test_transform_minimises_each_points_stress(kind, k):
    X, queries = np.split(normal(90, 6) * [4, 3, 2, 2, 1, 1], [83])
    fitted = model(kind, n_components=k).fit(X)
    for y, t in zip(fitted.transform(queries), cdist(queries, X), strict=True):

        def misfit(y, t=t):
            return np.sum((cdist([y], fitted.embedding_) - t) ** 2 / (t if kind == "sammon" else 1))

        best = min(scipy.optimize.minimize(misfit, start).fun for start in fitted.embedding_[:4])
        assert misfit(y) <= best * (1 + 1e-8)


def test_other_starts():
    assert MDS(init="random", n_init=6, random_state=0).fit(PLANE).stress_ < 1e-10
    turned = PLANE[:, ::-1] - PLANE.mean(axis=0)[::-1]
    assert_allclose(MDS().fit_transform(PLANE, init=turned), turned)
    with pytest.warns(ConvergenceWarning):
        MDS(init="random", max_iter=2, random_state=0).fit(PLANE)


def test_bad_input():
    D, fit = cdist(PLANE, PLANE), MDS(metric="precomputed").fit
    side = np.arange(60) < 20
    lonely = np.arange(60) == 7
    for given, options, message in [
        (-D, {}, "at row 0, column 1"),
        (D, {"weights": -D}, "weights contains .* at row 0, column 1"),
        (D, {"weights": np.tri(60)}, "symmetric"),
        (D, {"weights": np.ones(60)}, "weights"),
        (np.where(np.tri(60, k=-59), np.nan, D), {}, r"X\[59, 0\] is NaN"),
        (np.where(lonely != lonely[:, None], np.nan, D), {}, "Row 7 has no known pair"),
        (
            D,
            {"weights": side == side[:, None]},
            "2 separate groups: nothing links row 0 with row 20",
        ),
        (D, {"init": np.ones((60, 3))}, "init"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit(given, **options)
    with pytest.raises(ValueError, match="Row 1 of X has no known pair"):
        fit(D).transform([D[0], D[0] * np.nan])


def test_near_copies_do_not_stall_sammon():
    X = normal(200, 5)
    near, exact = (Sammon().fit(np.vstack([X, X[:10] + gap])).stress_ for gap in (1e-9, 0))
    assert near == pytest.approx(exact, rel=1e-3)


def test_the_old_meaning_of_metric_is_explained():
    with pytest.raises(TypeError, match="metric_mds=False"):
        MDS(metric=False).fit(np.eye(4))
