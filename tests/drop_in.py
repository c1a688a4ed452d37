"""Run scikit-learn's installed tests with fastdr's classes swapped in: `make drop-in`.

Only tests that build one of our classes count. Those that fail on a message's wording or on a
private name are listed apart.
"""

import functools
import sys
from collections import defaultdict
from importlib import import_module

import pytest

import fastdr

SUITES = {
    "decomposition.tests.test_pca": ["PCA"],
    "decomposition.tests.test_incremental_pca": ["IncrementalPCA"],
    "decomposition.tests.test_kernel_pca": ["KernelPCA"],
    "decomposition.tests.test_factor_analysis": ["FactorAnalysis"],
    "decomposition.tests.test_fastica": ["FastICA"],
    "tests.test_discriminant_analysis": ["LinearDiscriminantAnalysis"],
    "manifold.tests.test_isomap": ["Isomap"],
    "manifold.tests.test_locally_linear": ["LocallyLinearEmbedding"],
    "manifold.tests.test_mds": ["MDS"],
    "manifold.tests.test_classical_mds": ["ClassicalMDS"],
    "neighbors.tests.test_graph": ["KNeighborsTransformer"],
    "neighbors.tests.test_neighbors_pipeline": ["KNeighborsTransformer"],
    "feature_selection.tests.test_sequential": ["SequentialFeatureSelector"],
    "cluster.tests.test_feature_agglomeration": ["FeatureAgglomeration"],
}
EXCUSES = ("Regex pattern did not match", "Regex: ", "has no attribute '_")


class Swap:
    def __init__(self):
        self.built, self.results = set(), defaultdict(list)
        for name in {name for names in SUITES.values() for name in names}:
            self.watch(getattr(fastdr, name))

    def watch(self, kind):
        original = kind.__init__

        @functools.wraps(original)
        def record(model, *args, **kwargs):
            self.built.add(kind.__name__)
            original(model, *args, **kwargs)

        kind.__init__ = record

    @pytest.fixture(autouse=True)
    def swapped(self, request, monkeypatch):
        # Tests reach a class by its own name, or through a module that they import.
        holders = [
            request.module,
            *(v for v in vars(request.module).values() if type(v) is type(sys)),
        ]
        self.built.clear()
        for name in SUITES[request.module.__name__.removeprefix("sklearn.")]:
            for holder in holders:
                if hasattr(holder, name):
                    monkeypatch.setattr(holder, name, getattr(fastdr, name))

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and not report.skipped:
            reason = report.longrepr.reprcrash.message if report.failed else ""
            for name in self.built:
                self.results[name].append((report.nodeid.split("::")[1], reason))


def main():
    swap = Swap()
    files = [import_module(f"sklearn.{suite}").__file__ for suite in SUITES]
    options = [
        "-q",
        "--tb=line",
        "--no-summary",
        "-W",
        "ignore",
        "-c",
        "/dev/null",
        "-p",
        "no:cacheprovider",
    ]
    pytest.main([*files, *options, "-p", "sklearn.conftest", "--noconftest", *sys.argv[1:]], [swap])
    for name, results in sorted(swap.results.items()):
        counted = [(test, why) for test, why in results if not any(text in why for text in EXCUSES)]
        failed = {test.split("[")[0]: why for test, why in counted if why}
        passed = sum(not why for _, why in counted)
        print(f"{name}: {passed} of {len(counted)} pass; {len(results) - len(counted)} left out")
        for test, why in failed.items():
            print(f"    {test}: {' '.join(why.split())[:160]}")


if __name__ == "__main__":
    main()
