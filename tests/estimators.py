"""An instance or two of every estimator, for the rules that hold for all of them."""

import pytest
from sklearn.linear_model import Ridge

import fastdr

ESTIMATORS = [
    fastdr.PCA(),
    fastdr.PCA(1, whiten=True),
    fastdr.IncrementalPCA(),
    fastdr.LinearDiscriminantAnalysis(),
    fastdr.LinearDiscriminantAnalysis(shrinkage=0.2),
    fastdr.FactorAnalysis(1),
    fastdr.FastICA(random_state=0),
    fastdr.Isomap(),
    fastdr.SequentialFeatureSelector(Ridge(), cv=2),
    fastdr.CorrelationSelector(redundancy=0.5),
    fastdr.FeatureAgglomeration(),
    fastdr.SelfOrganizingMap((3, 4), n_epochs=4),
    fastdr.Autoencoder(1, (8,), tol=0.1, random_state=0),
    fastdr.MDS(),
    fastdr.MDS(metric_mds=False),
    fastdr.Sammon(),
    fastdr.KernelPCA(2),
    fastdr.KernelPCA(2, kernel="rbf", fit_inverse_transform=True),
    fastdr.ClassicalMDS(),
    fastdr.ClassicalMDS(metric="cityblock"),
    fastdr.KNeighborsTransformer(),
    fastdr.LocallyLinearEmbedding(),
]
every_estimator = pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
