"""The races of the estimators: `fit_transform`, or `transform` of one row or of many."""

from functools import partial
from importlib import import_module

import numpy as np
from sklearn import cluster, decomposition, feature_selection, manifold, neighbors
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeRegressor

import fastdr
from benchmarks.harness import Prepared
from benchmarks.wide.functions import by_search, metric_for
from benchmarks.wide.inputs import log_uniform
from benchmarks.wide.race import Call, Race, by_merit
from tests.support import dense

CALLS = []


def estimator(name, cost, sparse=False, transforms=True):
    """Register a function that gives settings, models, the target, a merit and its tolerance.

    The merit is a function of a fitted model and its training rows' coordinates.
    """

    def register(choose):
        def race(given, rng, threads):
            k = min(log_uniform(rng, 2, 50), given.X.shape[1], given.X.shape[0] // 4)
            settings, models, y, merit, tolerance = choose(given, k, rng, threads)
            stage = rng.choice(["fit", "fit", "one row", "many rows"]) if transforms else "fit"
            queries = given.queries[:1] if stage == "one row" else given.queries

            def fitting(make):
                model = make()
                return model, model.fit_transform(given.X, y)

            def placing(make):
                fitted = fitting(make)
                return lambda: (fitted[0].transform(queries), fitted)[1]

            contenders = {
                label: partial(fitting, make)
                if stage == "fit"
                else Prepared(partial(placing, make))
                for label, make in models.items()
            }
            gap = by_merit(lambda result: merit(*result))
            return Race(f"{stage} {settings}", contenders, gap, tolerance)

        CALLS.append(Call(name, race, cost, sparse))

    return register


def alike(name, module, *args, **options):
    return {
        "fastdr": partial(getattr(fastdr, name), *args, **options),
        "scikit-learn": partial(getattr(module, name), *args, **options),
    }


def variants(models, option, values):
    theirs = models.pop("scikit-learn")
    return models | {value: partial(theirs, **{option: value}) for value in values}


def spread(model, Z):
    return np.var(Z, axis=0, dtype=float).sum()


def linear_cost(n, d):
    return n * d * (1e-8 + 2e-10 * min(n, d))


@estimator("PCA", linear_cost, sparse=True)
def _(given, k, rng, threads):
    (n, d), models = given.X.shape, alike("PCA", decomposition, k, random_state=0)
    solvers = ["arpack", "randomized"] + ["covariance_eigh"] * (d < 1500) + ["full"] * (n < 2 * d)
    models = variants(models, "svd_solver", solvers)
    models["intelex"] = lambda: import_module("sklearnex.decomposition").PCA(k, n_jobs=threads)
    return f"k={k}", models, None, spread, 1e-5


@estimator("IncrementalPCA", lambda n, d: 3 * linear_cost(n, d), sparse=True)
def _(given, k, rng, threads):
    return f"k={k}", alike("IncrementalPCA", decomposition, k), None, spread, 1e-5


@estimator("LinearDiscriminantAnalysis", lambda n, d: 3 * linear_cost(n, d))
def _(given, k, rng, threads):
    (n, d), y = given.X.shape, given.classes
    shrinkage = rng.choice([None, None, 0.1, "auto"]) if d < 1100 else None
    models = {"fastdr": partial(fastdr.LinearDiscriminantAnalysis, shrinkage=shrinkage)}
    for solver in ["svd"] * (not shrinkage) + ["eigen"] * bool(shrinkage or n > d):
        models[solver] = partial(LinearDiscriminantAnalysis, solver, shrinkage)
    return f"shrinkage={shrinkage}", models, y, lambda model, _: model.score(given.X, y), 1e-2


@estimator("FactorAnalysis", lambda n, d: 0.1 + 1e-6 * n * d)
def _(given, k, rng, threads):
    k = max(1, min(k, given.X.shape[1] // 3))
    models = alike("FactorAnalysis", decomposition, k)
    return f"k={k}", models, None, lambda model, _: model.score(given.X), 1e-4


@estimator("FastICA", lambda n, d: linear_cost(n, d) + 3e-5 * n)
def _(given, k, rng, threads):
    models = alike("FastICA", decomposition, k, random_state=0)
    models = variants(models, "whiten_solver", ["svd"] + ["eigh"] * (given.X.shape[1] < 1100))

    def negentropy(model, Z):
        return np.square((np.logaddexp(Z, -Z) - np.log(2)).mean(axis=0, dtype=float) - 0.3746).sum()

    return f"k={k}", models, None, negentropy, 0.2


@estimator("KernelPCA", lambda n, d: n * n * (5e-8 + 2e-11 * d) * (1 + n / 5000), sparse=True)
def _(given, k, rng, threads):
    kernel, X = str(rng.choice(["rbf", "rbf", "rbf", "poly", "cosine", "linear"])), given.X
    rows = dense(X[:500])
    gamma = 1 / float(rows.var(axis=0).sum() if kernel == "rbf" else np.square(rows).sum(1).mean())
    models = alike("KernelPCA", decomposition, k, kernel=kernel, gamma=gamma, random_state=0)
    solvers = ["arpack", "randomized"] + ["dense"] * (X.shape[0] < 1000)
    return f"k={k} {kernel}", variants(models, "eigen_solver", solvers), None, spread, 1e-5


@estimator("ClassicalMDS", lambda n, d: n * n * (1e-10 * n + 2e-10 * d), transforms=False)
def _(given, k, rng, threads):
    metric = metric_for(given, rng)
    return f"k={k} {metric}", alike("ClassicalMDS", manifold, k, metric=metric), None, spread, 1e-4


@estimator("Isomap", lambda n, d: n * n * (2.5e-7 + 2e-11 * d), sparse=True)
def _(given, k, rng, threads):
    count = log_uniform(rng, 5, 30)
    models = alike("Isomap", manifold, n_components=k, n_neighbors=count, n_jobs=threads)
    models = variants(models, "eigen_solver", ["arpack"] + ["dense"] * (given.X.shape[0] < 600))
    return f"k={k} neighbours={count}", models, None, spread, 2e-2  # ties change the graph


@estimator("LocallyLinearEmbedding", lambda n, d: 3e-4 * n + (d > 3) * 2e-10 * n**2.7)
def _(given, k, rng, threads):
    method = str(rng.choice(["standard"] * 3 + ["modified", "ltsa", "hessian"]))
    k = min(k, {"standard": 50, "hessian": 3}.get(method, 10))
    count = log_uniform(rng, 8, 30) + k * (method != "standard")
    options = {"n_components": k, "n_neighbors": count, "method": method, "random_state": 0}
    models = alike("LocallyLinearEmbedding", manifold, n_jobs=threads, **options)
    models = variants(models, "eigen_solver", ["arpack"] + ["dense"] * (given.X.shape[0] < 2000))
    settings = f"k={k} neighbours={count} {method}"
    return settings, models, None, lambda model, _: 1e-6 + abs(model.reconstruction_error_), 0.05


def stress_race(given, k, kind):
    k, options = min(k, 10), {"metric_mds": kind != "nonmetric", "init": "classical_mds"}
    models = alike("MDS", manifold, k, **options)
    models |= {"fastdr": partial(fastdr.Sammon, k)} if kind == "sammon" else {}
    size = fastdr.stress(given.X, np.zeros((given.X.shape[0], 1))) if kind == "raw" else 1

    def merit(model, Z):
        return -1e-3 - fastdr.stress(given.X, Z, kind=kind) / size

    return f"k={k} {kind}", models, None, merit, 1e-2


@estimator("MDS", lambda n, d: 1.5e-6 * n * n, transforms=False)
def _(given, k, rng, threads):
    return stress_race(
        given, k, "nonmetric" if len(given.y) < 700 and rng.random() < 0.4 else "raw"
    )


@estimator("Sammon", lambda n, d: 1.5e-6 * n * n, transforms=False)
def _(given, k, rng, threads):
    return stress_race(given, k, "sammon")


@estimator("KNeighborsTransformer", by_search, sparse=True)
def _(given, k, rng, threads):
    metric = metric_for(given, rng)
    models = alike("KNeighborsTransformer", neighbors, n_neighbors=k, metric=metric, n_jobs=threads)
    return f"k={k} {metric}", models, None, lambda model, graph: graph.sum(), 1e-2


@estimator("SequentialFeatureSelector", lambda n, d: d * (0.02 + 2e-5 * n))
def _(given, k, rng, threads):
    inner = [LinearRegression(), Ridge(), DecisionTreeRegressor(max_depth=3, random_state=0)]
    inner, d = inner[rng.integers(3)], given.X.shape[1]
    if d > 300:
        raise TimeoutError("the peer would take minutes")
    backward = bool(d < 30 and rng.random() < 0.5)
    options = {"n_features_to_select": max(d - 2, 1) if backward else min(2, d - 1), "cv": 3}
    options["direction"] = "backward" if backward else "forward"
    models = alike("SequentialFeatureSelector", feature_selection, inner, **options)

    def merit(model, Z):
        return 1 + clone(inner).fit(Z, given.y).score(Z, given.y)

    return f"{type(inner).__name__} {options['direction']}", models, given.y, merit, 1e-4


@estimator("CorrelationSelector", lambda n, d: 1e-8 * n * d, sparse=True)
def _(given, k, rng, threads):
    by_class = rng.random() < 0.5
    score = feature_selection.f_classif if by_class else feature_selection.f_regression
    y = given.classes if by_class else given.y
    models = {
        "fastdr": partial(fastdr.CorrelationSelector, k),
        "scikit-learn": partial(feature_selection.SelectKBest, score, k=k),
    }
    return f"k={k} {score.__name__}", models, y, lambda model, Z: score(Z, y)[0].sum(), 1e-2


@estimator("FeatureAgglomeration", lambda n, d: d * d * (3e-8 + 2e-10 * n) + 1e-8 * n * d)
def _(given, k, rng, threads):
    linkage = str(rng.choice(["ward", "ward", "average", "complete", "single"]))
    models = alike("FeatureAgglomeration", cluster, k, linkage=linkage)
    return f"k={k} {linkage}", models, None, spread, 1e-2


class MiniSom:
    """Three passes over the rows, from rows chosen at random."""

    def __init__(self, side):
        self.side = side

    def fit_transform(self, X, y):
        self.som = import_module("minisom").MiniSom(self.side, self.side, X.shape[1], 2)
        self.som.random_weights_init(X)
        self.som.train(X, 3 * len(X), random_order=True)
        self.quantization_error = self.som.quantization_error

    def transform(self, X):
        return np.array([self.som.winner(row) for row in X])


@estimator("SelfOrganizingMap", lambda n, d: n * (1e-4 + 2e-6 * d))
def _(given, k, rng, threads):
    side = log_uniform(rng, 5, 20)
    models = {"fastdr": partial(fastdr.SelfOrganizingMap, (side, side))}
    models["MiniSom"] = partial(MiniSom, side)
    return f"side={side}", models, None, lambda model, _: -model.quantization_error(given.X), 0.1


class Perceptron:
    """The same layers, trained for as many epochs."""

    def __init__(self, k, epochs):
        options = {"max_iter": epochs, "n_iter_no_change": epochs, "random_state": 0}
        self.model = MLPRegressor(
            hidden_layer_sizes=(128, k, 128), learning_rate_init=3e-3, **options
        )

    def scaled(self, X):
        return ((X - self.mean) / self.scale).astype(np.float32)

    def fit_transform(self, X, y):
        self.mean, self.scale = X.mean(axis=0), X.var(axis=0).mean() ** 0.5
        self.model.fit(rows := self.scaled(X), rows)

    def transform(self, X):
        return self.model.predict(self.scaled(X))

    def reconstruction_error(self, X):
        return np.square(self.transform(X) - self.scaled(X)).mean() * self.scale**2


@estimator("Autoencoder", lambda n, d: n * (1e-4 + 1e-6 * d))
def _(given, k, rng, threads):
    models = {"fastdr": partial(fastdr.Autoencoder, k, max_iter=30, tol=0, random_state=0)}
    models["scikit-learn"] = partial(Perceptron, k, 30)
    floor = 0.05 * given.X.var(axis=0).mean()
    return f"k={k}", models, None, lambda m, _: -floor - m.reconstruction_error(given.X), 0.2
