from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from sklearn import decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import fastdr
from benchmarks.harness import Job, peer
from tests.support import axis_error, dataset, fashion, noise


def shortfall(found, expected):
    """How far fastdr's figure of merit falls below a peer's, relative to it."""
    return max(0.0, float((expected - found) / abs(expected)))


def kept_variance(Z, _):
    return np.var(Z, axis=0, dtype=float).sum()


def pca(
    k, name, make, target=None, solvers=("covariance_eigh", "randomized"), intelex=True, **more
):
    def run(kind, **options):
        return lambda X: kind()(k, **options).fit_transform(X)

    contenders = {"fastdr": run(lambda: fastdr.PCA)}
    contenders |= {s: run(lambda: decomposition.PCA, svd_solver=s, random_state=0) for s in solvers}
    if intelex:
        contenders["intelex"] = run(lambda: peer("sklearnex.decomposition").PCA)
    tolerance = 1e-4 if "float32" in name else 1e-9
    return Job(
        "linear",
        f"`PCA({k})`, {name}",
        make,
        contenders | more,
        shortfall,
        tolerance,
        target,
        kept_variance,
        2,
    )


def stream(kind):
    def run(X):
        model = kind()(50)
        for batch in np.split(X, 30):
            model.partial_fit(batch)
        return model.transform(X[:1]), model.components_

    return run


def streamed_variance(result, X):
    return kept_variance(X @ result[1].T, X)


def lda(name, make, target=None, **more):
    def run(model):
        return lambda given: model.fit_transform(*given)[:, :2]

    contenders = {"fastdr": run(fastdr.LinearDiscriminantAnalysis())}
    contenders |= {s: run(LinearDiscriminantAnalysis(s)) for s in ("svd", "eigen")}

    def centred(Z, _):
        return Z - Z.mean(axis=0)

    tolerance = 1e-2 if "float32" in name else 1e-6
    return Job(
        "linear", f"LDA, {name}", make, contenders | more, axis_error, tolerance, target, centred, 2
    )


def factors(k, name, make, target=None):
    contenders = {
        "fastdr": lambda X: fastdr.FactorAnalysis(k).fit(X),
        "scikit-learn": lambda X: decomposition.FactorAnalysis(k).fit(X),
    }
    name = f"`FactorAnalysis({k})`, {name}"
    return Job(
        "linear", name, make, contenders, shortfall, 1e-9, target, lambda m, X: m.score(X), 1
    )


def ica(name, make, target=None):
    contenders = {"fastdr": lambda X: fastdr.FastICA(32, random_state=0).fit(X)}
    for solver in ("eigh", "svd"):
        contenders[solver] = decomposition.FastICA(32, random_state=0, whiten_solver=solver).fit

    def negentropy(model, X):
        sources = model.transform(X).astype(float)
        return np.square(
            (np.logaddexp(sources, -sources) - np.log(2)).mean(axis=0) - 0.374567
        ).sum()

    return Job(
        "linear", f"`FastICA(32)`, {name}", make, contenders, shortfall, 1e-2, target, negentropy, 2
    )


def real(name, dtype=np.float64):
    return lambda: dataset(name).astype(dtype)


def labelled(dtype):
    return lambda: (fashion(60_000).astype(dtype), dataset("fashion_mnist", "y")[:60_000])


WIDE = ("full", "randomized", "arpack")
JOBS = [
    pca(2, "fashion 60k", lambda: fashion(60_000), 2),
    pca(50, "fashion 60k", lambda: fashion(60_000), 1),
    pca(50, "fashion 60k, float32", lambda: fashion(60_000).astype(np.float32)),
    pca(20, "olivetti_faces", real("olivetti_faces"), 2, WIDE),
    pca(5, "prostate_ge", real("prostate_ge"), None, WIDE),
    pca(2, "pcmac, sparse", lambda: sp.csr_array(real("pcmac")()), None, ["arpack"], False),
    pca(20, "pcmac, sparse", lambda: sp.csr_array(real("pcmac")()), None, ["arpack"], False),
    pca(
        2, "noise 2k x 30", lambda: noise(2000, 30), reference=fastdr.reference.PCA().fit_transform
    ),
    Job(
        "linear",
        "`partial_fit`, 50 axes, fashion 60k in 30 batches",
        lambda: fashion(60_000),
        {
            "fastdr": stream(lambda: fastdr.IncrementalPCA),
            "scikit-learn": stream(lambda: decomposition.IncrementalPCA),
            "intelex": stream(lambda: peer("sklearnex.preview.decomposition").IncrementalPCA),
        },
        shortfall,
        1e-9,
        3,
        streamed_variance,
        2,
    ),
    lda("fashion 60k", labelled(np.float64), 3),
    lda("fashion 60k, float32", labelled(np.float32)),
    factors(20, "fashion 20k", lambda: fashion(20_000), 4),
    factors(5, "eeglab_sample", real("eeglab_sample"), 25),
    # Repeated columns make this likelihood unbounded; fastdr stops at its least uniqueness.
    replace(factors(5, "prostate_ge", real("prostate_ge")), tolerance=0.05),
    ica("fashion 60k", lambda: fashion(60_000), 2),
    ica("eeglab_sample", real("eeglab_sample"), 3),
    ica("eeglab_sample, float32", real("eeglab_sample", np.float32)),
]
