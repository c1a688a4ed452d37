"""Read a user's table. The cells stay text until their column is judged."""

import csv
import glob
import tempfile
from array import array
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from fastdr.cli import say

_COMMA_NUMBER = r"\s*[-+]?[\d.]*\d,[\d,.]*\d([eE][-+]?\d+)?\s*"
_SEPARATORS = "\t;|,"
_GROUPED_NUMBER = r"\s*[-+]?\d{1,3}([\pZ.,]\d{3})+([.,]\d+)?\s*"
_NUMERIC_TYPES = ("INT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN")


class Dialect(NamedTuple):
    """What the user has said about a text file."""

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    header: bool | None = None
    encoding: str = "utf-8-sig"


@dataclass
class Table:
    """The features, and the other columns as they were read, in the rows' order."""

    X: np.ndarray
    features: list[str]
    carried: dict[str, list[Any]]
    types: dict[str, str]  # of the carried columns, in DuckDB's words


def connect() -> duckdb.DuckDBPyConnection:
    """Open a database in memory, which fetches nothing and writes nowhere by itself."""
    config: Any = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    database = duckdb.connect(config=config)
    database.execute("SET enable_progress_bar = false")
    return database


class _Cells:
    """A table called `cells`, whose columns are c0, c1 and so on."""

    def __init__(self, relation: Any, database: duckdb.DuckDBPyConnection) -> None:
        self.database, self.width = database, len(relation.columns)
        self.names, self.types = list(relation.columns), [str(kind) for kind in relation.types]
        renamed = ", ".join(f"#{j + 1} AS c{j}" for j in range(self.width))
        relation.project(renamed).create("cells")
        self.rows = "true"  # the condition that the rows of data meet
        self.number = "TRY_CAST({} AS DOUBLE)"
        self.where: Callable[[int], str] = lambda row: f"row {row + 1}"

    def each(self, expression: str, columns: Any = None) -> tuple:
        """Return an aggregate of each column, over the rows of data."""
        parts = ", ".join(expression.replace("{}", f"c{j}") for j in columns or range(self.width))
        return self.database.sql(f"SELECT {parts} FROM cells WHERE {self.rows}").fetchall()[0]

    def column(self, expression: str) -> Any:
        """Return a relation of expressions over the rows of data, in order."""
        return self.database.sql(f"SELECT {expression} FROM cells WHERE {self.rows} ORDER BY rowid")


def _sniff(lines: list[str]) -> str:
    # The top of a file is left out, since titles and short headings mislead any sniffer.
    lines = [line.strip("\r\n").replace('"', "") for line in lines if line.strip()]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)  # a comma beside another is a decimal mark
    try:
        return sniffer.sniff("\n".join(lines[len(lines) // 3 :]), _SEPARATORS).delimiter
    except csv.Error:
        return next((sep for sep in _SEPARATORS if all(sep in line for line in lines[-5:])), ",")


def _load_text(path: Path, dialect: Dialect, database: duckdb.DuckDBPyConnection) -> _Cells:
    # The records pass through a plain copy, on the way to which their lines are counted.
    lines, width = array("q"), 1
    with (
        tempfile.TemporaryDirectory() as folder,
        path.open(encoding=dialect.encoding, newline="") as source,
    ):
        plain = Path(folder) / "table.csv"
        try:
            top = list(islice(source, dialect.skip_rows, dialect.skip_rows + 60))
            sep = dialect.sep.replace("\\t", "\t") if dialect.sep else _sniff(top)
            records = csv.reader(
                chain(top, source), delimiter=sep, strict=True, skipinitialspace=sep == " "
            )
            with plain.open("w", encoding="utf-8", newline="") as target:
                writer = csv.writer(target, quoting=csv.QUOTE_ALL, lineterminator="\n")
                for record in records:
                    if any(map(str.strip, record)):
                        writer.writerow(record)
                        lines.append(dialect.skip_rows + records.line_num)
                        width = max(width, len(record))
        except UnicodeError:
            name = dialect.encoding.removesuffix("-sig")
            raise ValueError(f"{path.name} is not {name} text; name its --encoding.") from None
        except csv.Error as error:
            line = dialect.skip_rows + records.line_num
            raise ValueError(f"Check the quotes up to line {line}, or --sep: {error}.") from None
        if not lines:
            raise ValueError("The file has no rows of data.")
        relation = database.read_csv(
            str(plain), auto_detect=False, header=False, null_padding=True, parallel=False, sep=",",
            quotechar='"', escapechar='"', columns={f"c{j}": "VARCHAR" for j in range(width)},
        )  # fmt: skip
        cells = _Cells(relation, database)
    cells.where = lambda row: f"line {lines[row]}"
    return cells


def _find_decimal(cells: _Cells, decimal: str | None) -> None:
    if decimal is None:
        commas = cells.each(f"count(*) FILTER (regexp_full_match({{}}, '{_COMMA_NUMBER}'))")
        numbers, filled = cells.each("count(TRY_CAST({} AS DOUBLE))"), cells.each("count({})")
        columns = [
            j for j in range(cells.width) if commas[j] and 2 * (commas[j] + numbers[j]) > filled[j]
        ]
        if columns:
            dotted = cells.each("bool_or(contains({}, '.') AND TRY_CAST({} AS DOUBLE) IS NOT NULL)")
            sure = cells.each(
                r"bool_or(regexp_matches({}, '\d,(\d\d?|\d{4,})\s*$|^\W*0,'))", columns
            )
            if any(dotted) or not any(sure):
                sample = cells.each("any_value({}) FILTER (contains({}, ','))", columns[:1])[0]
                raise ValueError(
                    f"Is the comma in {sample!r} a decimal mark? Give --decimal, or drop it."
                )
            decimal = ","
    if decimal == ",":
        cells.number = "TRY_CAST(replace(replace({}, '.', 'x'), ',', '.') AS DOUBLE)"


def _find_header(cells: _Cells, header: bool | None) -> None:
    # Name the columns, and leave only the rows of data.
    def first_row() -> tuple[int, list[Any], list[Any]]:
        numbers = ", ".join(cells.number.format(f"c{j}") for j in range(cells.width))
        for row in cells.column(f"rowid, *, {numbers}").limit(1).fetchall():
            return row[0], list(row[1 : cells.width + 1]), list(row[cells.width + 1 :])
        raise ValueError("The file has no rows of data.")

    at, texts, numbers = first_row()
    while cells.width > 2 and not any(texts[1:]) and numbers[0] is None:
        say(f"Skipped the title on {cells.where(at)}.")
        cells.rows += f" AND rowid > {at}"
        at, texts, numbers = first_row()
    counts = zip(cells.each(f"count({cells.number})"), cells.each("count({})"), strict=True)
    values = [numbers[j] for j, (good, filled) in enumerate(counts) if 2 * good >= filled > 0]
    if header is None:
        header = not values or None in values
        if (
            not header
            and len(values) > 1
            and all(value % 1 == 0 for value in values)
            and len(set(np.diff(values))) == 1
            and values[0] != values[1]
        ):
            raise ValueError(
                f"Is {cells.where(at)} a header of numbers? Say --header or --no-header."
            )
        if (
            header
            and 0 < 2 * values.count(None) < len(values)
            and texts[0] is not None
            and None not in texts
        ):
            raise ValueError(
                f"Is {cells.where(at)} a header, or has it a bad cell? Say --header or --no-header."
            )
    cells.names = [f"column{j + 1}" for j in range(cells.width)]
    if not header:
        say("Found no header, so the columns are column1, column2 and so on.")
        return
    cells.rows += f" AND rowid > {at}"
    filled = cells.each("count({})")
    if texts[-1] is None and texts[0] is not None and filled[-1] == max(filled) > 0:
        texts = [None, *texts[:-1]]  # R's write.table gives the row names no heading
    if unnamed := [j for j in range(1, cells.width) if texts[j] is None and filled[j]]:
        row = cells.each("min(rowid) FILTER ({} IS NOT NULL)", unnamed[:1])[0]
        raise ValueError(
            f"Column {unnamed[0] + 1} has a cell on {cells.where(row)} but no heading on "
            f"{cells.where(at)}. Check that line, or use --skip-rows or --sep."
        )
    cells.names = [(text or "").strip() for text in texts]


def _split(cells: _Cells, typed: bool, features: list[str] | None, kept: list[str]) -> Table:
    names, filled = cells.names, cells.each("count({})")
    present = [j for j in range(cells.width) if names[j] or filled[j]]
    place = {names[j]: j for j in present}
    if len(place) < len(present):
        twice = next(names[j] for j in present if place[names[j]] != j)
        raise ValueError(f"Two columns are called {twice!r}; rename one, or check --no-header.")
    if unknown := [name for name in [*kept, *(features or [])] if name not in place]:
        raise ValueError(f"The file has no column {unknown[0]!r}; it has {listed(list(place))}.")
    if not max(filled):
        raise ValueError("The file has no rows of data.")
    if features is None:
        # Numbers with grouped digits are reported below, rather than taken for text.
        grouped = f"regexp_full_match({{}}::VARCHAR, '{_GROUPED_NUMBER}')"
        good = (
            filled
            if typed
            else cells.each(f"count(*) FILTER ({cells.number} IS NOT NULL OR {grouped})")
        )
        numeric = [
            any(word in kind for word in _NUMERIC_TYPES) and "[" not in kind for kind in cells.types
        ]
        numeric = numeric if typed else [2 * good[j] >= filled[j] > 0 for j in range(cells.width)]
        unheaded = ("", "Unnamed: 0", "__index_level_0__")  # row names from R and pandas
        features = [
            name for name, j in place.items() if numeric[j] and name not in (*kept, *unheaded)
        ]
    if not features:
        raise ValueError(
            f"No numbers in {listed(list(place))}. Check --sep, --decimal and --skip-rows."
        )

    casts = (
        f"coalesce({cells.number.format(f'c{place[name]}')}, 'NaN'::DOUBLE) AS x{j}"
        for j, name in enumerate(features)
    )
    X = np.column_stack(list(cells.column(", ".join(casts)).fetchnumpy().values()))
    for i, j in np.argwhere(~np.isfinite(X))[:1]:
        row, text = (
            cells.column(f"rowid, c{place[features[j]]}::VARCHAR").limit(1, int(i)).fetchall()[0]
        )
        what = "is empty" if text is None else f"holds {text!r}, which is no finite number"
        raise ValueError(
            f"On {cells.where(row)}, column {features[j]!r} {what}. Mend it, or use --id."
        )
    others = {name: j for name, j in place.items() if name not in features}
    carried = {
        name: [row[0] for row in cells.column(f"c{j}::VARCHAR").fetchall()]
        for name, j in others.items()
    }
    return Table(X, features, carried, {name: cells.types[j] for name, j in others.items()})


def listed(names: list[str]) -> str:
    """Name some columns in a message."""
    shown = names if len(names) <= 40 else [*names[:20], "...", *names[-5:]]
    return ", ".join(name or "(unnamed)" for name in shown)


def read_table(
    path: Path, dialect: Dialect, kept: list[str], features: list[str] | None = None
) -> Table:
    """Read CSV, TSV, Parquet or .npy. Features default to numeric columns not `kept`."""
    suffix = path.suffix.lower()
    with connect() as database:
        try:
            if suffix == ".npy":
                given = np.load(path, allow_pickle=False)
                if given.ndim != 2 or given.dtype.kind not in "biuf" or not given.size:
                    raise ValueError(
                        f"{path.name} must hold a 2D array of numbers, not {given.shape}."
                    )
                given = given.astype(given.dtype.newbyteorder("="), order="F")
                database.register(
                    "given", dict(zip((f"column{j}" for j in count(1)), given.T, strict=False))
                )
                cells = _Cells(database.table("given"), database)
            elif suffix == ".parquet":
                cells = _Cells(
                    database.read_parquet(
                        glob.escape(str(path.resolve())), hive_partitioning=False
                    ),
                    database,
                )
            else:
                cells = _load_text(path, dialect, database)
                _find_decimal(cells, dialect.decimal)
                _find_header(cells, dialect.header)
            table = _split(cells, suffix in (".npy", ".parquet"), features, kept)
        except duckdb.Error as error:
            reason = " ".join(str(error).splitlines()[:3])
            raise ValueError(f"{path.name}: {reason} Try --sep or --skip-rows.") from None
    say(f"Read {len(table.X):,} rows. Using the columns {listed(table.features)}.")
    if table.carried:
        say(f"Passing on unchanged: {listed(list(table.carried))}.")
    return table
