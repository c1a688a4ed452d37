import numpy as np
from scipy.spatial.distance import cdist
from sklearn import decomposition, manifold

import fastdr
from benchmarks.harness import Job, Prepared, peer
from tests.support import axis_error, dataset, fashion, roll


def tapkee(X):
    # It takes one column a sample and gives its axes in rising order. It does not make the graph
    # symmetric, so its answer differs.
    options = {"num_neighbors": 10, "target_dimension": 2, "eigen_method": "arpack"}
    return peer("tapkee").embed(X.T, "isomap", "vptree", **options)[:, ::-1]


def isomap(name, make, target=None, n=None, **more):
    contenders = {
        "fastdr": lambda X: fastdr.Isomap(n_neighbors=10).fit_transform(X),
        "scikit-learn": lambda X: manifold.Isomap(n_neighbors=10, n_jobs=-1).fit_transform(X),
        **more,
    }
    options = {"peer_rounds": 2, "square": n and 8 * n * n, "looser": {"tapkee": np.inf}}
    return Job("isomap", name, make, contenders, axis_error, 1e-6, target, **options)


def isomap_transform(name, make):
    def fitted(kind):
        def prepare(X):
            model = kind(n_neighbors=10, n_jobs=-1).fit(X[:10_000])
            return lambda: model.transform(X[10_000:])

        return Prepared(prepare)

    contenders = {"fastdr": fitted(fastdr.Isomap), "scikit-learn": fitted(manifold.Isomap)}
    return Job("isomap", name, make, contenders, axis_error, 1e-6, 10)


def kernel_pca(name, make, target=None, n=None, **more):
    def run(kind, **options):
        return lambda X: kind(2, kernel="rbf", **options).fit_transform(X)

    contenders = {
        "fastdr": run(fastdr.KernelPCA),
        "ARPACK": run(decomposition.KernelPCA, eigen_solver="arpack"),
        "randomized": run(decomposition.KernelPCA, eigen_solver="randomized", random_state=0),
        **more,
    }
    options = {"square": n and 8 * n * n, "looser": {"randomized": 1e-2}}
    return Job("kernel_pca", name, make, contenders, axis_error, 1e-6, target, **options)


def fsvd(D):
    skbio = peer("skbio")
    matrix = skbio.DistanceMatrix(D, validate=False)
    return skbio.stats.ordination.pcoa(matrix, "fsvd", 2, seed=0).samples.to_numpy()


def classical(name, make, target=None, n=None, metric="precomputed", **more):
    contenders = {
        "fastdr": lambda X: fastdr.ClassicalMDS(metric=metric).fit_transform(X),
        "scikit-learn": lambda X: manifold.ClassicalMDS(metric=metric).fit_transform(X),
        **more,
    }
    options = {"peer_rounds": 2, "square": n and 8 * n * n, "looser": {"scikit-bio fsvd": 1}}
    return Job("kernel_pca", name, make, contenders, axis_error, 1e-6, target, **options)


def usps(n=None):
    return dataset("usps")[:n].astype(np.float64)


JOBS = [
    isomap("`fit_transform`, roll 10k", lambda: roll(10_000), 30, 10_000, tapkee=tapkee),
    isomap("`fit_transform`, fashion 10k", lambda: fashion(10_000), 10, 10_000),
    isomap_transform("`transform`, 5k new rows, roll 10k", lambda: roll(15_000)),
    isomap_transform("`transform`, 5k new rows, fashion 10k", lambda: fashion(15_000)),
    isomap("`fit_transform`, frey_faces", lambda: dataset("frey_faces") / 255),
    isomap(
        "`fit_transform`, roll 500",
        lambda: roll(500),
        reference=lambda X: fastdr.reference.Isomap(n_neighbors=10).fit_transform(X),
    ),
    kernel_pca("`KernelPCA`, rbf, usps", usps, 2, 9298),
    kernel_pca(
        "`KernelPCA`, rbf, usps 300",
        lambda: usps(300),
        reference=lambda X: fastdr.reference.KernelPCA(kernel="rbf").fit_transform(X),
    ),
    classical(
        "`ClassicalMDS`, precomputed cityblock, usps 4k",
        lambda: cdist(usps(4000), usps(4000), "cityblock"),
        1,
        4000,
        **{"scikit-bio fsvd": fsvd},
    ),
    classical(
        "`ClassicalMDS`, Euclidean, usps 300",
        lambda: usps(300),
        metric="euclidean",
        reference=lambda X: fastdr.reference.ClassicalMDS().fit_transform(X),
    ),
]
