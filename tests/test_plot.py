import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.linear_model import Ridge

import fastdr
from fastdr import plot
from tests.support import normal

X = normal(90, 3) * [3, 2, 1]
AWKWARD = ["$\\nope$", "_hidden", "a $5 or $6"]


@pytest.fixture
def ax(tmp_path):
    figure = Figure()
    yield figure.subplots()
    figure.savefig(tmp_path / "picture.png")


def test_classes_stay_text(ax):
    assert plot.embedding(X, np.resize(AWKWARD, 90), ax=ax) is ax
    assert [text.get_text() for text in ax.get_legend().get_texts()] == AWKWARD
    assert_allclose(np.sort(ax.collections[0].get_offsets(), axis=0), np.sort(X[:, :2], axis=0))


def test_many_points_become_an_image(ax):
    points = normal(100_000, 2)
    plot.embedding(points, np.where(points[:, 1] > 3, np.nan, points[:, 0]), ax=ax)
    opacity = ax.images[0].get_array()[:, :, 3]
    assert not ax.collections and opacity[0, 0] == 0 < opacity[195:205, 195:205].mean() - 0.5
    assert len(ax.figure.axes) == 2


def test_curves(ax):
    pca, isomap = fastdr.PCA().fit(X), fastdr.Isomap(n_neighbors=12).fit(X)
    selector = fastdr.SequentialFeatureSelector(
        Ridge(), n_features_to_select=1, direction="backward"
    )
    assert_allclose(plot.scree(pca, ax=ax).lines[-1].get_ydata(), pca.explained_variance_ratio_)
    assert_allclose(
        plot.residual_variance(isomap, ax=ax).lines[-1].get_ydata(), isomap.residual_variance()
    )
    assert plot.selection(selector.fit(X, X.sum(axis=1)), ax=ax).lines[-1].get_xdata().tolist() == [
        2,
        1,
    ]
    with pytest.raises(ValueError, match="needs a fitted model"):
        plot.scree(fastdr.PCA(), ax=ax)


def test_shepard(ax):
    drawn = plot.shepard(X, X[:, :1], ax=ax).collections[0].get_offsets()
    assert_allclose(np.sort(drawn, axis=0).T, np.sort([pdist(X), pdist(X[:, :1])]))


def test_images(ax):
    pca = fastdr.PCA(2).fit(pd.DataFrame(X, columns=AWKWARD))
    som = fastdr.SelfOrganizingMap((3, 4)).fit(X)
    assert_allclose(plot.loadings(pca, ax=ax).images[-1].get_array(), pca.components_.T)
    assert [label.get_text() for label in ax.get_yticklabels()] == AWKWARD
    assert_allclose(
        plot.u_matrix(som, ax=Figure().subplots()).images[-1].get_array(), som.u_matrix_
    )
