from scipy.sparse import csgraph

import fastdr
from benchmarks.harness import Job, relative, some_rows
from tests.support import awkward, fashion, noise, roll


def graph(X):
    return fastdr.kneighbors_graph(X, 10, mode="distance")


def job(name, make, target=None, method="auto", directed=False, reference=False):
    theirs = "D" if method == "auto" else method
    contenders = {
        "fastdr": lambda G: fastdr.shortest_path(G, method, directed),
        "SciPy": lambda G: csgraph.shortest_path(G, theirs, directed),
    }
    if reference:
        contenders["reference"] = lambda G: fastdr.reference.shortest_path(G, method, directed)
    return Job("paths", name, make, contenders, relative, 1e-12, target, some_rows, 2)


JOBS = [
    job("all pairs, roll 10k", lambda: graph(roll(10_000)), 50),
    job("all pairs, fashion 10k", lambda: graph(fashion(10_000)), 12),
    job("Floyd-Warshall, dense 2k", lambda: noise(2000, 2000), 20, "FW", directed=True),
    job("all pairs, shuffled chain 5k", lambda: awkward("chain", 5000)),
    job("all pairs, star 5k", lambda: awkward("star", 5000)),
    job("all pairs, random graph 5k", lambda: awkward("random", 5000)),
    job("all pairs, roll 1k", lambda: graph(roll(1000)), reference=True),
]
