"""What users stored keeps loading. `python -m tests.test_stored` writes a new format's files."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

import fastdr
from fastdr.cli import models
from fastdr.runtime.stored import FORMAT
from tests.support import dense, normal

FOLDER = Path(__file__).parent / "stored"
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def examples():
    X, y = normal(36, 4) ** 3 + 3 * normal(36, 1, seed=1), np.arange(36) % 3
    unfitted = {
        "PCA": fastdr.PCA(2, whiten=True),
        "LinearDiscriminantAnalysis": fastdr.LinearDiscriminantAnalysis(shrinkage="auto"),
        "FactorAnalysis": fastdr.FactorAnalysis(1),
        "FastICA": fastdr.FastICA(random_state=0),
        "Isomap": fastdr.Isomap(),
        "Isomap-landmarks": fastdr.Isomap(n_landmarks=8),
        "Isomap-recomputed": fastdr.Isomap(max_memory=10_000),
        "KernelPCA": fastdr.KernelPCA(2, kernel="rbf", fit_inverse_transform=True),
        "KernelPCA-linear": fastdr.KernelPCA(2),
        "ClassicalMDS": fastdr.ClassicalMDS(metric="cityblock"),
        "LocallyLinearEmbedding": fastdr.LocallyLinearEmbedding(),
        "MDS": fastdr.MDS(metric_mds=False),
        "Sammon": fastdr.Sammon(),
        "SequentialFeatureSelector": fastdr.SequentialFeatureSelector(Ridge(), cv=2),
        "CorrelationSelector": fastdr.CorrelationSelector(),
        "FeatureAgglomeration": fastdr.FeatureAgglomeration(),
        "SelfOrganizingMap": fastdr.SelfOrganizingMap((3, 2)),
        "Autoencoder": fastdr.Autoencoder(2, (4,), tol=0.1, random_state=0),
    }
    return {name: model.fit(X, y) for name, model in unfitted.items()} | {
        "IncrementalPCA": fastdr.IncrementalPCA(2).partial_fit(X),
        "LinearDiscriminantAnalysis-stream": fastdr.LinearDiscriminantAnalysis().partial_fit(X, y),
        "KNeighborsTransformer": fastdr.KNeighborsTransformer().fit(sp.csr_array(X)),
    }


def write_examples():
    (folder := FOLDER / str(FORMAT)).mkdir()
    queries = normal(5, 4, seed=2)
    for name, model in examples().items():
        stored = pickle.dumps(model, 5)  # before `transform` solves a stream
        expected = dense(model.transform(queries))
        (folder / f"{name}.pickle").write_bytes(stored)
        np.save(folder / f"{name}.npy", np.hstack([queries, expected]))
    isomap = examples()["Isomap"]
    fitted = models.Fitted(isomap, list("abcd"), np.zeros(4), np.ones(4))
    models.save(fitted, folder / "Isomap.model")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.[pm]*")), ids=lambda path: path.name)
def test_stored_models_transform_as_they_did(path):
    model = models.load(path).model if path.suffix == ".model" else pickle.loads(path.read_bytes())
    queries, expected = np.hsplit(np.load(path.with_suffix(".npy")), [4])
    assert_allclose(dense(model.transform(queries)), expected, atol=1e-5 * expected.std())


def test_this_format_is_kept_for_every_estimator():
    fitted = examples()
    assert {name for name in fastdr.__all__ if name[0].isupper()} <= set(fitted)
    for name, model in fitted.items():
        stored = pickle.loads((FOLDER / str(FORMAT) / f"{name}.pickle").read_bytes())
        assert stored.__getstate__().keys() == model.__getstate__().keys(), "raise FORMAT"


def test_a_newer_format_is_refused(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr("fastdr.runtime.estimator.FORMAT", FORMAT + 1)
        stored = pickle.dumps(fastdr.PCA())
    with pytest.raises(ValueError, match=f"PCA was stored in format {FORMAT + 1}.*Upgrade"):
        pickle.loads(stored)
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("fastdr-format", str(FORMAT + 1))
    with pytest.raises(ValueError, match=r"^later was stored in format.*Upgrade"):
        models.load(tmp_path / "later")


@pytest.mark.parametrize(
    ("name", "attribute", "damage"),
    [
        ("Isomap-recomputed", "_graph", lambda graph: (graph[0], graph[1] + 99, graph[2])),
        ("Isomap-recomputed", "_place_of", lambda places: places + 10**6),
        ("Isomap-landmarks", "_table", lambda table: table[:5]),
        ("KernelPCA", "X_fit_", lambda X: np.tile(X, (9, 1))),
        ("LocallyLinearEmbedding", "_points", lambda X: X[:5]),
        ("Sammon", "_points", lambda X: X[:5]),
        ("PCA", "_forward", lambda axes: axes[:, :1]),
    ],
)
def test_damaged_arrays_are_refused(name, attribute, damage):
    model = pickle.loads((FOLDER / str(FORMAT) / f"{name}.pickle").read_bytes())
    setattr(model, attribute, damage(getattr(model, attribute)))
    with pytest.raises(ValueError, match="arrays"):
        pickle.loads(pickle.dumps(model)).transform(normal(5, 4))


if __name__ == "__main__":
    write_examples()
