from sklearn import manifold

import fastdr
from benchmarks.harness import Job
from tests.support import dataset, fashion


def embedded(X):
    return X, fastdr.PCA(2).fit_transform(X)


def job(name, make, function, target=None, **options):
    contenders = {"fastdr": lambda given: function(*given)}
    if target:
        contenders["scikit-learn"] = lambda given: manifold.trustworthiness(*given)
    name = f"`{function.__name__}`, {name}"
    return Job("quality", name, make, contenders, lambda a, b: abs(a - b), 1e-6, target, **options)


JOBS = [
    job("usps, float32", lambda: embedded(dataset("usps")), fastdr.trustworthiness, 10),
    *(
        job("fashion 50k, float32", lambda: embedded(fashion(50_000, "f4")), function, rounds=1)
        for function in (fastdr.trustworthiness, fastdr.continuity, fastdr.residual_variance)
    ),
]
