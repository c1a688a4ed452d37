import numpy as np
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors

import fastdr
from benchmarks.harness import Job, Prepared, peer, relative, some_rows
from tests.support import fashion, noise, roll

# Each peer builds an index, and gives a function from queries and k to distances.


def estimator(kind, algorithm):
    def build(X):
        model = kind()(algorithm=algorithm, n_jobs=-1).fit(X)
        return lambda queries, k: model.kneighbors(queries, k)[0]

    return build


def scipy_tree(X):
    tree = cKDTree(X, balanced_tree=False)
    return lambda queries, k: tree.query(queries, k, workers=-1 if len(queries) > 1 else 1)[0]


def pykdtree(X):
    tree = peer("pykdtree.kdtree").KDTree(X)
    return lambda queries, k: tree.query(queries, k)[0]


def faiss(X):
    index = peer("faiss").IndexFlatL2(X.shape[1])
    index.add(X)
    return lambda queries, k: np.sqrt(index.search(queries, k)[0])


def ours(X):
    model = fastdr.KNeighborsTransformer().fit(X)
    return lambda queries, k: model.kneighbors(queries, k)[0]


def intelex():
    return peer("sklearnex.neighbors").NearestNeighbors


SOUND_TREES = {"SciPy": scipy_tree, "pykdtree": pykdtree}  # intelex's misses neighbours among ties
TREES = SOUND_TREES | {"intelex tree": estimator(intelex, "kd_tree")}
BRUTE = {
    "scikit-learn": estimator(lambda: NearestNeighbors, "brute"),
    "intelex": estimator(intelex, "brute"),
}
SINGLE = BRUTE | {"faiss": faiss}


def job(k, name, make, peers, target=None, **more):
    contenders = {
        "fastdr": lambda X: fastdr.kneighbors(X, k)[0],
        **{name: lambda X, b=b: b(X)(X, k + 1)[:, 1:] for name, b in peers.items()},
        **more,
    }
    name = f"{k} neighbour{'s' * (k > 1)}, {name}"
    return Job("neighbors", name, make, contenders, relative, 1e-3, target, some_rows, 2)


def one_at_a_time(name, make, peers):
    def prepared(build):
        def prepare(X):
            ask = build(X[200:])
            return lambda: np.vstack([ask(query[None], 10) for query in X[:200]])

        return Prepared(prepare)

    contenders = {name: prepared(build) for name, build in ({"fastdr": ours} | peers).items()}
    return Job("neighbors", f"200 single queries, {name}", make, contenders, relative, 1e-3)


def single(X):
    return X.astype(np.float32)


JOBS = [
    job(15, "fashion 20k", lambda: fashion(20_000), BRUTE, 5),
    job(15, "fashion 20k, float32", lambda: single(fashion(20_000)), SINGLE, 2.5),
    job(10, "roll 1M", lambda: roll(10**6), TREES, 2.5),
    job(15, "noise 30k x 64, float32", lambda: single(noise(30_000, 64)), SINGLE, 1.5),
    job(10, "noise 30k x 5", lambda: noise(30_000, 5), TREES | BRUTE),
    job(10, "noise 30k x 10", lambda: noise(30_000, 10), TREES | BRUTE),
    job(10, "noise 30k x 20", lambda: noise(30_000, 20), BRUTE),
    job(10, "noise 30k x 50", lambda: noise(30_000, 50), BRUTE),
    job(10, "30k x 4 digits", lambda: np.floor(noise(30_000, 4) * 10), SOUND_TREES),
    job(10, "30k x 20 bits", lambda: np.round(noise(30_000, 20)), BRUTE),
    job(1, "roll 100k", lambda: roll(100_000), TREES),
    job(200, "roll 100k", lambda: roll(100_000), TREES),
    job(200, "fashion 10k, float32", lambda: single(fashion(10_000)), SINGLE),
    job(
        10,
        "roll 500",
        lambda: roll(500),
        TREES,
        reference=lambda X: fastdr.reference.kneighbors(X, 10)[0],
    ),
    one_at_a_time("roll 100k", lambda: roll(100_000), TREES),
    one_at_a_time("fashion 20k, float32", lambda: single(fashion(20_000)), SINGLE),
]
