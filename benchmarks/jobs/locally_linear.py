import numpy as np
from scipy.linalg import subspace_angles
from sklearn import manifold
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph

import fastdr
from benchmarks.harness import Job, Prepared, relative
from tests.support import dataset, fashion, roll


def angle(found, expected):
    return float(np.sin(subspace_angles(found, expected).max()))


def embed(name, make, target=None, method="standard", tolerance=1e-3, reference=False):
    options = {"n_neighbors": 12, "method": method}
    contenders = {
        "fastdr": lambda X: fastdr.LocallyLinearEmbedding(**options).fit_transform(X),
        "scikit-learn": lambda X: manifold.LocallyLinearEmbedding(
            **options, n_jobs=-1, random_state=0
        ).fit_transform(X),
    }
    if reference:
        contenders["reference"] = fastdr.reference.LocallyLinearEmbedding(**options).fit_transform
    return Job(
        "lle",
        f"{method}, {name}",
        make,
        contenders,
        angle,
        tolerance,
        target,
        peer_rounds=1 if "fashion" in name else 2,
    )


def alone(name, n):
    contenders = {"fastdr": fastdr.LocallyLinearEmbedding(n_neighbors=12).fit_transform}

    def unrolls(Z, X):
        # The length along the spiral grows as the square of the radius.
        along, axes = X[:, 0] ** 2 + X[:, 2] ** 2, np.column_stack([Z, np.ones(n)])
        assert np.linalg.lstsq(axes, along)[1][0] < 0.02 * n * along.var()

    return Job(
        "lle", f"standard, {name}", lambda: roll(n), contenders, angle, 0, None, unrolls, rounds=2
    )


def transform(kind):
    def prepare(X):
        model = kind(n_neighbors=12, n_jobs=-1, random_state=0).fit(X[:10_000])
        return lambda: model.transform(X[10_000:])

    return Prepared(prepare)


JOBS = [
    Job(
        "lle",
        "`barycenter_graph`, roll 50k",
        lambda: roll(50_000),
        {
            "fastdr": lambda X: fastdr.barycenter_graph(X, 12),
            "scikit-learn": lambda X: barycenter_kneighbors_graph(X, 12, n_jobs=-1),
        },
        relative,
        1e-7,
        30,
    ),
    embed("roll 50k", lambda: roll(50_000), 10),
    embed("fashion 10k", lambda: fashion(10_000), 5),
    embed("roll 10k", lambda: roll(10_000), 20, "modified"),
    embed("roll 10k", lambda: roll(10_000), 20, "ltsa"),
    embed("roll 10k", lambda: roll(10_000), 20, "hessian", 0.05),
    Job(
        "lle",
        "`transform`, 10k new rows, roll 10k",
        lambda: roll(20_000),
        {
            "fastdr": transform(fastdr.LocallyLinearEmbedding),
            "scikit-learn": transform(manifold.LocallyLinearEmbedding),
        },
        angle,
        1e-3,
        10,
    ),
    alone("roll 100k", 100_000),
    alone("roll 1M", 1_000_000),
    embed("frey_faces", lambda: dataset("frey_faces") / 255),
    embed("roll 500", lambda: roll(500), reference=True),
]
