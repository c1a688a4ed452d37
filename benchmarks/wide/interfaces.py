"""The command line and Dask, each against the direct call that it makes."""

import subprocess
import sys
import tempfile
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl

import fastdr
from benchmarks.wide.race import Call, Race, differ

METHODS = {"pca": fastdr.PCA, "isomap": fastdr.Isomap, "lle": fastdr.LocallyLinearEmbedding}
FOLDER = tempfile.TemporaryDirectory()


def command_line(given, rng, threads):
    method, suffix = rng.choice(list(METHODS)), rng.choice(["csv", "parquet", "npy"])
    X, source = given.X.astype(float), Path(FOLDER.name, f"in.{suffix}")
    if suffix == "npy":
        np.save(source, X)
    elif suffix == "csv":
        pd.DataFrame(X).add_prefix("c").to_csv(source, index=False)
    else:
        pl.DataFrame(X, orient="row").write_parquet(source)

    def embed():
        words = ["embed", source, "--method", method, "-o", out := source.with_name("out.npy")]
        subprocess.run([sys.executable, "-m", "fastdr", *words], check=True, capture_output=True)
        return np.load(out)

    contenders = {
        "fastdr": embed,
        "direct": lambda: METHODS[method](n_components=2).fit_transform(X),
    }
    return Race(f"{method} {suffix}", contenders, differ)


def with_dask(given, rng, threads):
    X, chunks = given.X, rng.integers(2, 30)
    array = da.from_array(X, chunks=(-(-len(X) // chunks), -1))
    model = (
        fastdr.PCA(2) if rng.random() < 0.6 else fastdr.LinearDiscriminantAnalysis(n_components=1)
    )

    def lazily():
        with dask.config.set(num_workers=threads):
            return model.fit_transform(array, given.classes).compute()

    contenders = {"fastdr": lazily, "direct": lambda: model.fit_transform(X, given.classes)}
    return Race(f"{type(model).__name__} chunks={chunks}", contenders, differ, 1e-2)


CALLS = [
    Call("command line", command_line, lambda n, d: 1e-8 * n * n + 3e-7 * n * d),
    Call("Dask", with_dask, lambda n, d: n * d * (3e-9 + 2e-11 * d)),
]
