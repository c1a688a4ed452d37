"""How time and memory grow with the rows, and how long Ctrl-C would wait."""

import copy
import signal
import time

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import fastdr
from benchmarks.memory import memory, reset_peak
from benchmarks.page import duration, write_section
from tests.support import fashion, noise, roll


def paths(X):
    return fastdr.shortest_path(fastdr.kneighbors_graph(X, 10, mode="distance"), directed=False)


def supervised(model, classes=False):
    return lambda X: model.fit_transform(
        X, np.arange(len(X)) % 10 if classes else X[:, 5::50].sum(1)
    )


def columns(d):
    return lambda n: noise(n, d) ** 3 / (1 + np.arange(d))


# The call, its input, the smaller number of rows, and the documented cost in time.
JOBS = {
    "`shortest_path`, roll": (paths, roll, 2000, "n²"),
    "`Isomap`, roll": (fastdr.Isomap(n_neighbors=10).fit, roll, 2000, "n²"),
    "`Isomap`, fashion": (fastdr.Isomap(n_neighbors=10).fit, fashion, 2000, "n²"),
    "`kneighbors`, roll": (lambda X: fastdr.kneighbors(X, 10), roll, 300_000, "n log n"),
    "`kneighbors`, fashion": (lambda X: fastdr.kneighbors(X, 15), fashion, 7000, "n²"),
    "`pairwise_distances`, fashion": (fastdr.pairwise_distances, fashion, 2000, "n²"),
    "`KernelPCA`, rbf, fashion": (fastdr.KernelPCA(2, kernel="rbf").fit, fashion, 2000, "n²"),
    "LLE, roll": (fastdr.LocallyLinearEmbedding(n_neighbors=12).fit, roll, 50_000, "n^1.5"),
    "LLE, fashion": (fastdr.LocallyLinearEmbedding(n_neighbors=12).fit, fashion, 5000, "up to n³"),
    "`MDS`, fashion": (fastdr.MDS().fit, fashion, 1000, "n² an iteration"),
    "non-metric `MDS`, fashion": (fastdr.MDS(metric_mds=False).fit, fashion, 600, "n² log n"),
    "`PCA(20)`, 200 columns": (fastdr.PCA(20).fit_transform, columns(200), 60_000, "n"),
    "LDA, 200 columns": (
        supervised(fastdr.LinearDiscriminantAnalysis(), True),
        columns(200),
        60_000,
        "n",
    ),
    "`FactorAnalysis(20)`, fashion": (fastdr.FactorAnalysis(20).fit, fashion, 7000, "n"),
    "`FastICA(32)`, 32 columns": (fastdr.FastICA(random_state=0).fit, columns(32), 100_000, "n"),
    "forward selection of 5, fashion": (
        supervised(fastdr.SequentialFeatureSelector(LinearRegression(), n_features_to_select=5)),
        fashion,
        7000,
        "n",
    ),
    "`CorrelationSelector`, fashion": (
        supervised(fastdr.CorrelationSelector(20, 0.5)),
        fashion,
        7000,
        "n",
    ),
    "`FeatureAgglomeration`, fashion": (fastdr.FeatureAgglomeration(32).fit, fashion, 7000, "n"),
    "SOM, fashion": (fastdr.SelfOrganizingMap().fit, fashion, 7000, "n"),
    "`Autoencoder`, 10 epochs, fashion": (fastdr.Autoencoder(max_iter=10).fit, fashion, 7000, "n"),
    "`trustworthiness`, fashion": (
        lambda X: fastdr.trustworthiness(X, X[:, 400:402]),
        fashion,
        2000,
        "n²",
    ),
}


def measure(call, X):
    """The best time of three, the rise in memory, and the longest that a signal went unhandled."""
    runs, before = [], reset_peak()
    handler = signal.signal(signal.SIGALRM, lambda *_: ticks.append(time.perf_counter()))
    for _ in range(3):
        ticks = [time.perf_counter()]
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        copy.deepcopy(call)(X)  # so that no fitted model outlasts its run
        signal.setitimer(signal.ITIMER_REAL, 0)
        ticks.append(time.perf_counter())
        runs.append((ticks[-1] - ticks[0], np.diff(ticks).max()))
    signal.signal(signal.SIGALRM, handler)
    return *min(runs), memory("VmHWM") - before


@pytest.mark.filterwarnings("ignore")
def test_growth():
    lines = ["| job | rows | time | at 10x | growth | documented | memory growth | Ctrl-C |"]
    lines.append("|---" * 8 + "|")
    for name, (call, make, n, cost) in JOBS.items():
        small, large = (measure(call, make(rows)) for rows in (n, 10 * n))
        assert large[0] > small[0]
        cells = [
            name,
            f"{n:,}",
            duration(small[0]),
            duration(large[0]),
            f"{large[0] / small[0]:.0f}x",
        ]
        cells += [cost, f"{large[2] / max(small[2], 1e6):.0f}x", f"{large[1]:.2f} s"]
        lines.append(f"| {' | '.join(cells)} |")
        write_section("growth", lambda _: lines)
