from sklearn import manifold

import fastdr
from benchmarks.harness import Job
from benchmarks.jobs.linear import shortfall
from tests.support import dataset, fashion


def job(name, make, n, target=None, kind="raw", alone=False, **more):
    options = {"metric_mds": kind != "nonmetric", "init": "classical_mds"}
    contenders = {
        "fastdr": (fastdr.Sammon() if kind == "sammon" else fastdr.MDS(**options)).fit_transform
    }
    if not alone:
        contenders["scikit-learn"] = manifold.MDS(**options).fit_transform

    def merit(Z, X):
        return -fastdr.stress(X, Z, kind=kind)

    rounds = {"peer_rounds": 2, "rounds": 1 if n > 10_000 else 5, "square": 8 * n * n * (n > 500)}
    rounds["looser"] = {"reference": 1e-5}  # it stops by the same rule, so either may end lower
    return Job("stress", name, make, contenders | more, shortfall, 0, target, merit, **rounds)


JOBS = [
    job("metric, fashion 3k", lambda: fashion(3000), 3000, 15),
    job("non-metric, fashion 1k", lambda: fashion(1000), 1000, 10, "nonmetric"),
    job("Sammon, fashion 3k", lambda: fashion(3000), 3000, kind="sammon", alone=True),
    job("metric, fashion 20k", lambda: fashion(20_000), 20_000, alone=True),
    job("Sammon, fashion 20k", lambda: fashion(20_000), 20_000, kind="sammon", alone=True),
    job("metric, isolet", lambda: dataset("isolet").astype(float), 1560),
    job(
        "metric, fashion 100",
        lambda: fashion(100),
        100,
        reference=fastdr.reference.MDS().fit_transform,
    ),
]
