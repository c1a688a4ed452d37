"""The commands. Each imports what it needs, so that --help is quick."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fastdr.cli import say

METHODS = {
    "pca": "PCA",
    "lda": "LinearDiscriminantAnalysis",
    "factor-analysis": "FactorAnalysis",
    "ica": "FastICA",
    "kernel-pca": "KernelPCA",
    "classical-mds": "ClassicalMDS",
    "mds": "MDS",
    "sammon": "Sammon",
    "isomap": "Isomap",
    "lle": "LocallyLinearEmbedding",
    "som": "SelfOrganizingMap",
    "autoencoder": "Autoencoder",
    "agglomeration": "FeatureAgglomeration",
    "correlation": "CorrelationSelector",
    "sequential": "SequentialFeatureSelector",
}
_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, path_type=Path)
_METHOD = click.Choice(list(METHODS), case_sensitive=False)
_JUDGED_ROWS = 5000


def _options(*decorators: Callable) -> Callable:
    def apply(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_reads = _options(
    click.argument("file", type=_INPUT),
    click.option("--sep", help="The separator of a text file, if it is not found."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Its decimal mark."),
    click.option(
        "--skip-rows", type=click.IntRange(0), default=0, help="Lines to skip at its top."
    ),
    click.option("--header/--no-header", default=None, help="Whether it names its columns."),
    click.option("--encoding", default="utf-8-sig", help="Its encoding, if not UTF-8."),
)
_fits = _options(
    click.option(
        "--label",
        metavar="COLUMN",
        help="The classes or values that colour a plot, and any target.",
    ),
    click.option(
        "--id", "ids", metavar="COLUMN", multiple=True, help="A numeric column to pass on unused."
    ),
    click.option("--standardize", is_flag=True, help="Give every column mean 0 and variance 1."),
    click.option("--plot", type=_OUTPUT, help="Save a picture, such as out.png."),
)
_writes = click.option(
    "-o",
    "--output",
    type=_OUTPUT,
    help="A .csv, .tsv, .parquet or .npy file; by default CSV on stdout.",
)


def _read(
    file: Path, dialect: dict[str, Any], kept: list[Any], features: list[str] | None = None
) -> Any:
    from fastdr.cli.reading import Dialect, read_table

    return read_table(
        file, Dialect(**dialect), [name for name in kept if name is not None], features
    )


def _file(output: Path | None) -> Path | None:
    return None if str(output) == "-" else output


@click.group(no_args_is_help=False)
@click.version_option(package_name="fastdr")
def fastdr() -> None:
    """Reduce the dimension of a table in CSV, TSV, Parquet or .npy."""


@fastdr.command(context_settings={"ignore_unknown_options": True})
@_reads
@click.option("--method", type=_METHOD, default="pca", show_default=True)
@_fits
@_writes
@click.option("--save-model", type=_OUTPUT, help="Store the model, for fastdr transform.")
@click.argument("parameters", nargs=-1, type=click.UNPROCESSED)
def embed(
    file: Path,
    method: str,
    label: str | None,
    ids: tuple[str, ...],
    standardize: bool,
    plot: Path | None,
    output: Path | None,
    save_model: Path | None,
    parameters: tuple[str, ...],
    **dialect: Any,
) -> None:
    """Embed the numeric columns of FILE, and pass the others on.

    Any parameter of the method's estimator may follow FILE, such as --n-neighbors 10. For LLE's
    variant, write --variant ltsa.
    """
    from fastdr.cli import models, writing

    settings = models.parse_parameters(list(parameters))
    if "variant" in settings:
        settings["method"] = settings.pop("variant")
    with writing.staged([file], _file(output), plot, save_model) as (data, picture, stored):
        table = _read(file, dialect, [label, *ids])
        fitted, points = models.fit(method, METHODS[method], table, label, standardize, settings)
        if picture:
            models.draw({method: points}, table.carried.get(label), picture)
        if stored:
            models.save(fitted, stored)
        writing.write_table(data, table, fitted.names(), points)


@fastdr.command()
@click.argument("model", type=_INPUT)
@_reads
@_writes
def transform(model: Path, file: Path, output: Path | None, **dialect: Any) -> None:
    """Place the rows of FILE with a stored MODEL, whose columns are found by name."""
    from fastdr.cli import models, writing

    with writing.staged([model, file], _file(output)) as (data,):
        fitted = models.load(model)
        table = _read(file, dialect, [], fitted.features)
        writing.write_table(
            data, table, fitted.names(), fitted.model.transform(fitted.apply(table.X))
        )


@fastdr.command()
@_reads
@click.option(
    "--method",
    "methods",
    type=_METHOD,
    multiple=True,
    help="Repeat it; by default pca, isomap, lle and mds.",
)
@_fits
def compare(
    file: Path,
    methods: tuple[str, ...],
    label: str | None,
    ids: tuple[str, ...],
    standardize: bool,
    plot: Path | None,
    **dialect: Any,
) -> None:
    """Run several methods on FILE, and print each one's time and quality as CSV.

    Quality is measured among at most 5,000 of the rows. The figure goes to --plot.
    """
    import numpy as np

    from fastdr import quality
    from fastdr.cli import models, writing

    with writing.staged([file], plot) as (picture,):
        table, panels, results = _read(file, dialect, [label, *ids]), {}, []
        rows = np.random.default_rng(0).permutation(len(table.X))[:_JUDGED_ROWS]
        near = {"n_neighbors": max(min(10, (len(rows) - 1) // 2), 1)}
        for method in dict.fromkeys(methods or ("pca", "isomap", "lle", "mds")):
            kind, settings = METHODS[method], near if method in ("isomap", "lle") else {}
            models.estimator_class(kind)  # loading it is no part of its time
            started = time.perf_counter()
            try:
                fitted, panels[method] = models.fit(
                    method, kind, table, label, standardize, settings
                )
            except (ValueError, MemoryError) as error:
                say(f"warning: {method} failed: {error}")
                continue
            seconds = time.perf_counter() - started
            pair = (fitted.apply(table.X[rows]), panels[method][rows])
            ranks = [
                measure(*pair, **near) for measure in (quality.trustworthiness, quality.continuity)
            ]
            results.append([seconds, *ranks, quality.residual_variance(*pair)])
        if not panels:
            raise ValueError("Every method failed.")
        if picture:
            models.draw(panels, table.carried.get(label), picture)
        header = ["method", "seconds", "trustworthiness", "continuity", "residual_variance"]
        writing.write_text(sys.stdout, header, [list(panels)], np.round(results, 4), ",")


@fastdr.command()
@click.option(
    "--rows",
    type=click.IntRange(200),
    default=2000,
    show_default=True,
    help="Of the larger Swiss roll.",
)
def bench(rows: int) -> None:
    """Time fastdr here, against scikit-learn and the pure-Python reference."""
    from fastdr.cli.timing import time_methods

    time_methods(rows)


@fastdr.command()
@click.option("--plot", type=_OUTPUT, default="demo.png", show_default=True)
def demo(plot: Path) -> None:
    """Embed a Swiss roll and handwritten digits, beside scikit-learn."""
    from fastdr.cli import timing, writing

    with writing.staged([], plot) as (picture,):
        timing.demonstrate(picture)
    say(f"Saved {plot}.")
