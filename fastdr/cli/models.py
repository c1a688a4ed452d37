"""Build, store and draw the models that the command line names."""

import ast
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastdr
from fastdr.cli.reading import Table
from fastdr.runtime.stored import FORMAT, NewerFormatError, check_format

_FORMAT_ENTRY = "fastdr-format"
_TRUSTED = [f"fastdr.{name}" for name in fastdr.__all__ if name[0].isupper()] + [
    "numpy.dtype",
    "numpy.mean",
]


class Fitted(NamedTuple):
    """A model, the columns that it reads, and their standardisation."""

    model: Any
    features: list[str]
    centre: np.ndarray
    scale: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        """Standardise rows, if the fit did."""
        return (X - self.centre) / self.scale

    def names(self) -> list[str]:
        """Name the model's outputs."""
        return self.model.get_feature_names_out(self.features).tolist()


def parse_parameters(words: list[str]) -> dict[str, Any]:
    """Read `--n-neighbors 10`, `--whiten` or `--metric=cosine` as an estimator's arguments."""
    pairs: list[list[str]] = []
    for word in words:
        if word.startswith("--"):
            pairs.append(word[2:].split("=", 1))
        elif pairs and len(pairs[-1]) == 1:
            pairs[-1].append(word)
        else:
            raise ValueError(f"Unexpected argument {word!r}; write a parameter as --name value.")

    def value_of(text: str) -> Any:
        try:
            return ast.literal_eval(
                text.capitalize() if text.lower() in ("true", "false", "none") else text
            )
        except (ValueError, SyntaxError):
            return text

    return {name.replace("-", "_"): value_of(*value or ["True"]) for name, *value in pairs}


def _target(table: Table, label: str | None, method: str, classes: bool) -> np.ndarray:
    if label is None:
        raise ValueError(f"--method {method} needs the target column, as --label COLUMN.")
    if None in (texts := table.carried[label]):
        raise ValueError(f"Column {label!r} is empty in row {texts.index(None) + 1} of the data.")
    return np.array(texts) if classes else as_values(texts)


def as_values(texts: list[Any]) -> np.ndarray:
    """Return a label column as measurements if it holds many different numbers, or else as text."""
    names = np.array([text or "" for text in texts])
    try:
        values = np.char.replace(names, ",", ".").astype(float)
    except ValueError:
        return names
    return values if (values % 1).any() or len(set(values)) > max(20, len(values) / 5) else names


def estimator_class(kind: str) -> Any:
    """Load one of fastdr's classes."""
    return getattr(fastdr, kind)


def fit(
    method: str,
    kind: str,
    table: Table,
    label: str | None,
    standardize: bool,
    parameters: dict[str, Any],
) -> tuple[Fitted, np.ndarray]:
    """Fit the estimator class `kind` to a table, and return it with the embedding."""
    X, y, estimator, d = table.X, None, estimator_class(kind), table.X.shape[1]
    if method in ("lda", "correlation", "sequential"):
        y = _target(table, label, method, classes=method == "lda")
    if method == "sequential":
        from sklearn.linear_model import LinearRegression

        assert y is not None
        model = estimator(
            LinearRegression() if y.dtype.kind == "f" else fastdr.LinearDiscriminantAnalysis()
        )
    else:
        model = estimator()
    known = model.get_params(deep=False)
    if unknown := [name for name in parameters if name not in known]:
        options = " ".join(f"--{name.replace('_', '-')}" for name in known)
        raise ValueError(
            f"{method} has no parameter --{unknown[0].replace('_', '-')}; it has {options}."
        )
    defaults = {
        "n_components": min(2, d, d if y is None else max(len(set(y)) - 1, 1)),
        "random_state": 0,
    }
    defaults |= {"n_neighbors": None} if "radius" in parameters else {}
    model.set_params(
        **{name: value for name, value in defaults.items() if name in known} | parameters
    )
    varies = np.ptp(X, axis=0) > 0
    centre, scale = (
        (X.mean(axis=0), np.where(varies, X.std(axis=0), 1))
        if standardize
        else (np.zeros(d), np.ones(d))
    )
    fitted = Fitted(model, table.features, centre, scale)
    return fitted, model.fit_transform(fitted.apply(X), y)


def save(fitted: Fitted, path: Path) -> None:
    """Store a model as arrays and a description, with no code."""
    import skops.io

    skops.io.dump(fitted._asdict(), path)
    with zipfile.ZipFile(path, "a") as archive:  # apart, to be read before any class is looked up
        archive.writestr(_FORMAT_ENTRY, str(FORMAT))


def load(path: Path) -> Fitted:
    """Read a stored model. Anything but fastdr's estimators and plain data is refused."""
    import skops.io

    try:
        check_format(int(zipfile.Path(path, _FORMAT_ENTRY).read_text()), path.name)
        return Fitted(**skops.io.load(path, trusted=_TRUSTED))
    except NewerFormatError:
        raise
    except (FileNotFoundError, zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path.name} is not a model from fastdr embed --save-model: {error}"
        ) from None


def draw(panels: dict[str, np.ndarray], labels: list[Any] | None, path: Path) -> None:
    """Save a picture of some embeddings, coloured by the labels."""
    from matplotlib.figure import Figure

    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, colour = -(-len(panels) // columns), None if labels is None else as_values(labels)
    figure = Figure(figsize=(5 * columns + 1, 4.5 * rows), layout="constrained")
    for at, (title, points) in enumerate(panels.items(), 1):
        fastdr.plot.embedding(points, colour, ax=figure.add_subplot(rows, columns, at, title=title))
    figure.savefig(path, dpi=120, format=path.suffix[1:] or "png")
