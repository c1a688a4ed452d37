import numpy as np
from sklearn import cluster, feature_selection
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor
from sklearn.tree import DecisionTreeClassifier

import fastdr
from benchmarks.harness import Job, Prepared, peer, relative
from benchmarks.jobs.linear import shortfall
from tests.support import dataset, fashion


def labelled(name, n=None, step=1):
    return lambda: (dataset(name)[:n, ::step].astype(float), dataset(name, "y")[:n])


def forward(name, make, estimator, count, target):
    def run(kind, **options):
        return lambda given: kind(estimator, n_features_to_select=count, **options).fit_transform(
            *given
        )

    contenders = {
        "fastdr": run(fastdr.SequentialFeatureSelector),
        "scikit-learn": run(feature_selection.SequentialFeatureSelector),
        "scikit-learn, 2 jobs": run(feature_selection.SequentialFeatureSelector, n_jobs=2),
    }
    return Job("selection", name, make, contenders, relative, 0, target, peer_rounds=1, rounds=3)


def with_corrcoef(given):
    table = np.abs(np.corrcoef(np.column_stack(given), rowvar=False))
    chosen = [table[-1, :-1].argmax()]
    while len(chosen) < 20:
        merit = table[-1, :-1] - 0.5 * table[chosen, :-1].mean(axis=0)
        merit[chosen] = -np.inf
        chosen.append(merit.round(12).argmax())
    return given[0][:, sorted(chosen)]


# Each learner gives a function that measures its error. A peer runs for the fewest steps, out of
# a few tried beforehand, that bring it within 2% of fastdr's, or else for the most.


def our_map(X):
    som = fastdr.SelfOrganizingMap((20, 20)).fit(X)
    return lambda: som.quantization_error_


def minisom(X, steps):
    som = peer("minisom").MiniSom(20, 20, X.shape[1], sigma=2, random_seed=0)
    som.pca_weights_init(X)
    som.train(X, steps, random_order=True)
    return lambda: som.quantization_error(X)


def somoclu(X, epochs):
    som = peer("somoclu").Somoclu(20, 20, initialization="pca")
    som.train(X.astype(np.float32), epochs=epochs, radius0=4)
    return lambda: fastdr.kneighbors(som.codebook.reshape(400, -1), 1, queries=X)[0].mean()


def our_network(X):
    model = fastdr.Autoencoder(2, random_state=0).fit(X)
    return lambda: model.reconstruction_error(X)


def mlp(X, epochs):
    mean, scale = X.mean(axis=0), X.var(axis=0).mean() ** 0.5
    rows = ((X - mean) / scale).astype(np.float32)
    model = MLPRegressor(
        hidden_layer_sizes=(128, 2, 128),
        learning_rate_init=3e-3,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=0,
    )
    model.fit(rows, rows)
    return lambda: np.square(model.predict(rows) - rows).mean() * scale**2


def learner(name, ours, peers, target):
    def matched(learn, budgets):
        def prepare(X):
            goal = 1.02 * ours(X)()
            budget = next((b for b in budgets[:-1] if learn(X, b)() <= goal), budgets[-1])
            return lambda: learn(X, budget)

        return Prepared(prepare)

    contenders = {"fastdr": ours} | {name: matched(*entry) for name, entry in peers.items()}
    return Job(
        "selection",
        name,
        lambda: dataset("usps").astype(float),
        contenders,
        shortfall,
        0.03,
        target,
        lambda error, _: -error(),
        1,
        3,
    )


JOBS = [
    forward(
        "forward selection of 5, `LinearRegression`, usps 3k",
        labelled("usps", 3000),
        LinearRegression(),
        5,
        1000,
    ),
    forward(
        "forward selection of 3, decision tree, usps 1k x 64",
        labelled("usps", 1000, 4),
        DecisionTreeClassifier(random_state=0),
        3,
        1,
    ),
    Job(
        "selection",
        "`CorrelationSelector(20, 0.5)`, prostate_ge",
        labelled("prostate_ge"),
        {
            "fastdr": lambda given: fastdr.CorrelationSelector(20, 0.5).fit_transform(*given),
            "NumPy": with_corrcoef,
        },
        relative,
        0,
        5,
    ),
    Job(
        "selection",
        "`FeatureAgglomeration(32)`, fashion 20k",
        lambda: fashion(20_000),
        {
            "fastdr": fastdr.FeatureAgglomeration(32).fit_transform,
            "scikit-learn": cluster.FeatureAgglomeration(32).fit_transform,
        },
        relative,
        1e-12,
        10,
    ),
    learner(
        "SOM 20 x 20, usps",
        our_map,
        {"MiniSom": (minisom, [5000, 10_000, 20_000, 40_000]), "somoclu": (somoclu, [4, 7, 10])},
        5,
    ),
    learner("`Autoencoder(2)`, usps", our_network, {"MLPRegressor": (mlp, [25, 50, 100, 200])}, 2),
]
