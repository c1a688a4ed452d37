import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

import fastdr
from benchmarks.harness import Job, peer, relative, some_rows
from tests.support import dataset, fashion, noise


def faiss(X):
    squares = peer("faiss").pairwise_distances(X, X)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def distances(name, make, target=None, metric="euclidean", scipy=True, **more):
    contenders = {
        "fastdr": lambda X: fastdr.pairwise_distances(X, metric=metric),
        "scikit-learn": lambda X: pairwise.pairwise_distances(X, metric=metric),
        "scikit-learn, 2 jobs": lambda X: pairwise.pairwise_distances(X, metric=metric, n_jobs=2),
        **({"SciPy": lambda X: cdist(X, X, metric)} if scipy else {}),
        **more,
    }
    return Job("pairwise", f"{metric}, {name}", make, contenders, relative, 2e-3, target, some_rows)


def rbf(name, make, target=None, **more):
    contenders = {
        "fastdr": lambda X: fastdr.pairwise_kernels(X, metric="rbf"),
        "scikit-learn": lambda X: pairwise.pairwise_kernels(X, metric="rbf"),
        "scikit-learn, 2 jobs": lambda X: pairwise.pairwise_kernels(X, metric="rbf", n_jobs=2),
        **more,
    }
    return Job("pairwise", f"rbf, {name}", make, contenders, relative, 1e-12, target, some_rows)


def words():
    from scipy.sparse import csr_array

    return csr_array(dataset("pcmac").astype(float))


JOBS = [
    distances("noise 8k x 3", lambda: noise(8000, 3), 2),
    distances("noise 8k x 64", lambda: noise(8000, 64), 2),
    distances("fashion 8k", lambda: fashion(8000), 1.2, scipy=False),
    distances(
        "fashion 8k, float32", lambda: fashion(8000).astype(np.float32), 2, scipy=False, faiss=faiss
    ),
    distances("noise 8k x 64", lambda: noise(8000, 64), 5, "cityblock"),
    rbf("noise 8k x 64", lambda: noise(8000, 64), 3),
    distances("fashion 8k", lambda: fashion(8000), None, "cosine", scipy=False),
    distances("pcmac, sparse", words, None, "cosine", scipy=False),
    distances(
        "noise 300 x 20",
        lambda: noise(300, 20),
        reference=lambda X: fastdr.reference.pairwise_distances(X),
    ),
    rbf(
        "noise 300 x 20",
        lambda: noise(300, 20),
        reference=lambda X: fastdr.reference.pairwise_kernels(X, metric="rbf"),
    ),
]
