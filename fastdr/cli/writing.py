"""Write results whole or not at all, with text that stays text."""

import csv
import io
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import duckdb
import numpy as np

from fastdr.cli import say
from fastdr.cli.reading import Table, connect, listed

_FORMULA = re.compile(r"(?![-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)([\t\r]|\s*[-+=@])")


@contextmanager
def staged(inputs: list[Path], *outputs: Path | None) -> Iterator[list[Any]]:
    """Give a temporary path for each output, and move them all into place if nothing fails."""
    targets = [output and output.resolve() for output in outputs]
    named = [target for target in targets if target]
    for at, target in enumerate(named):
        if target in named[:at] or any(
            target.exists() and target.samefile(path) for path in inputs
        ):
            raise ValueError(
                f"{target.name} is already an input or an output; choose another name."
            )
        if not target.parent.is_dir() or (target.exists() and not target.is_file()):
            raise ValueError(
                f"Cannot write {target}: it must be a plain file, in a folder that exists."
            )
    with ExitStack() as stack:
        drafts = [
            target
            and Path(stack.enter_context(tempfile.TemporaryDirectory(dir=target.parent)))
            / output.name
            for target, output in zip(
                targets, (output or Path() for output in outputs), strict=True
            )
        ]
        yield drafts
        for draft, target in zip(filter(None, drafts), named, strict=True):
            if target.exists():
                shutil.copymode(target, draft)
            os.replace(draft, target)


def _inert(text: str | None) -> str | None:
    return "'" + text if text and _FORMULA.match(text) else text


def write_text(
    file: TextIO, header: list[str], texts: list[list[Any]], values: np.ndarray, sep: str
) -> None:
    """Write columns of text, then of numbers."""
    writer = csv.writer(
        file,
        delimiter=sep,
        lineterminator="\r\n"
        if any("\r" in (t or "") for c in [header, *texts] for t in c)
        else "\n",
    )
    writer.writerow(map(_inert, header))
    for at in range(0, len(values), 2**14):
        rows = slice(at, at + 2**14)
        writer.writerows(
            zip(
                *(map(_inert, column[rows]) for column in texts),
                *values[rows].T.tolist(),
                strict=True,
            )
        )


def _quoted(name: str) -> str:
    return '"' + (name or "row_name").replace('"', '""') + '"'


def write_table(path: Path | None, table: Table, names: list[str], values: np.ndarray) -> None:
    """Write the carried columns and then the new ones, as the suffix says, or as CSV to stdout."""
    while set(names) & set(table.carried):
        names = [f"{name}_" for name in names]
    header, texts = [*table.carried, *names], list(table.carried.values())
    suffix = path.suffix.lower() if path else ""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        write_text(sys.stdout, header, texts, values, ",")
    elif suffix == ".npy":
        with path.open("wb") as file:
            np.save(file, values)
        if texts:
            say(f"A .npy file holds only numbers, so it lacks: {listed(list(table.carried))}.")
    elif suffix == ".parquet":
        columns = [*(np.array(column, object) for column in texts), *np.asfortranarray(values).T]
        kinds = [*table.types.values(), *["DOUBLE"] * len(names)]
        parts = (
            f"c{j}::{kind} AS {_quoted(name)}"
            for j, (name, kind) in enumerate(zip(header, kinds, strict=True))
        )
        with connect() as database:
            try:
                database.register("result", {f"c{j}": column for j, column in enumerate(columns)})
                database.sql(f"SELECT {', '.join(parts)} FROM result").write_parquet(str(path))
            except duckdb.Error as error:
                raise OSError(f"Cannot write {path.name}: {error}") from None
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            write_text(file, header, texts, values, "\t" if suffix == ".tsv" else ",")
