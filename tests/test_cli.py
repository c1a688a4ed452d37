import csv
import io
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import skops.io
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer, scale

import fastdr
from fastdr.cli import main, timing
from fastdr.cli.commands import METHODS
from tests.support import assert_same_axes, normal

X = np.round(normal(60, 3) * [3, 2, 1] + 2 * normal(60, 1, seed=1), 2)
KINDS = np.resize(["ash", "élm", "oak"], 60).tolist()
BODY = "".join(f"{kind},{a},{b},{c}\n" for kind, (a, b, c) in zip(KINDS, X, strict=True))
CLEAN = "kind,a,b,c\n" + BODY
NUMBERED = [f"{i + 1},{line}" for i, line in enumerate(BODY.splitlines())]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(CLEAN)

    def run(command, text=None, fails=False):
        if text is not None:
            (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        status, printed = main(command.split()), capsys.readouterr()
        assert bool(status) == fails, printed.err
        if fails:
            assert printed.out == "" and printed.err.splitlines()[-1].startswith("error: ")
            return printed.err.splitlines()[-1]
        return list(csv.reader(io.StringIO(printed.out, newline="")))

    return run


def numbers(rows, count=2):
    return np.array([row[-count:] for row in rows[1:]], float)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, ""),
        (CLEAN.replace(",", ";"), ""),
        (CLEAN.replace(",", "\t"), ""),
        (CLEAN.replace(",", ";").replace(".", ","), ""),
        (BODY.replace(",", ";").replace(".", ","), ""),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), ""),
        ("\n" + CLEAN.replace("\n", "\n\n,,,\n", 3) + "\n\n", ""),
        (CLEAN.replace("\n", ",\n"), ""),
        ("Trees of the park\n\n" + CLEAN, ""),
        ("Trees of the park;;;\n" + CLEAN.replace(",", ";").replace(".", ","), ""),
        ("Trees, 2026\n" + CLEAN, "--skip-rows 1"),
        (BODY, ""),
        (CLEAN.replace("\n", "\r\n  \n", 5), ""),
        ("\n".join(['"",kind,a,b,c', *NUMBERED]), ""),
        ("\n".join(["kind,a,b,c", *NUMBERED]), ""),
        ("\n".join(["n,kind,a,b,c", *NUMBERED]), "--id n"),
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
        (CLEAN.encode("utf-16"), "--encoding utf-16"),
    ],
    ids=range(18),
)
def test_files_as_people_save_them(run, text, options):
    rows = run(f"embed in.csv {options}", text)
    assert [row[-3] for row in rows[1:]] == KINDS
    assert_same_axes(numbers(rows), PCA(2).fit_transform(X))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN + "\noak,1,x,3\n", "", "line 63, column 'b' holds 'x'"),
        (CLEAN + "oak,1,2\n", "", "line 62, column 'c' is empty"),
        (CLEAN + "oak,1,2,3,4\n", "", "line 62"),
        (CLEAN.encode("cp1252"), "", "--encoding"),
        ("Trees, 2026\n" + CLEAN, "", "--skip-rows"),
        ("kind,2001,2002,2003\n" + BODY, "", "--header or --no-header"),
        ('a,b\n"1,200",3\n"4,500",6\n', "", "--decimal"),
        (CLEAN.replace(",", " "), "", "--sep"),
        ("kind,a,a,c\n" + BODY, "", "Two columns are called 'a'"),
        ("a;b\n1.200,5;3,5\n4.500,5;6,5\n", "", "line 2, column 'a'"),
        ('a,b\n1,"2\n3,4\n', "", "quotes"),
        ("", "", "no rows"),
        ("a,b\n", "", "no rows"),
        (CLEAN, "--label nope", "no column 'nope'"),
        (CLEAN, "--method lda", "--label"),
        (CLEAN, "--method isomap --neighbours 4", "--n-neighbors"),
        (CLEAN, "--n-components 9", "n_components=9"),
        (CLEAN, "--method nope", "--method"),
        (CLEAN, "--save-model ./in.csv", "already an input"),
        (CLEAN, "--plot out.nope", "nope"),
    ],
    ids=range(20),
)
def test_errors_name_the_cause_and_write_nothing(run, text, options, message, tmp_path):
    (tmp_path / "out.csv").write_text("before")
    assert message in run(f"embed in.csv -o out.csv {options}", text, fails=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "before"


@pytest.mark.parametrize("method", METHODS)
def test_every_method_saves_a_model_that_places_rows(run, method, tmp_path):
    fitted = run(
        f"embed in.csv --method {method} --label kind --standardize --save-model m --plot p.png"
    )
    reordered = "\n".join(",".join(line.split(",")[::-1]) for line in CLEAN.splitlines())
    placed = run("transform m in.csv", reordered)
    assert placed[0] == fitted[0]
    assert_allclose(*(numbers(rows, len(fitted[0]) - 1) for rows in (placed, fitted)), atol=1e-7)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_parameters_reach_the_estimator(run):
    rows = run(
        "embed in.csv --method lle --variant ltsa --n-neighbors 11 --n_components=3 --standardize"
    )
    model = fastdr.LocallyLinearEmbedding(method="ltsa", n_neighbors=11, n_components=3)
    assert_allclose(numbers(rows, 3), model.fit_transform(scale(X)), atol=1e-6)


def test_labels_pass_through_every_format(run, tmp_path):
    labels = ["=1+1", "-3", "007", " a ", 'x "y", z', "two\nlines", "@me", "-x", "NA", None] * 6
    frame = pl.DataFrame(
        {'=a"b': labels, "n": range(2**60, 2**60 + 60), "a": X[:, 0], "b": X[:, 1]}
    )
    frame.write_parquet("in[1].parquet")
    frame.write_csv("in.csv")
    for source in ("in.csv", "in[1].parquet"):
        for target in ("out.parquet", "out.tsv", "out.npy"):
            run(f"embed {source} --id n -o {target}")
        assert pl.read_parquet("out.parquet")['=a"b'].to_list() == labels
        rows = list(csv.reader(io.StringIO((tmp_path / "out.tsv").read_text()), delimiter="\t"))
        assert [row[0] for row in rows[:9]] == ["'=a\"b", "'=1+1", *labels[1:6], "'@me", "'-x"]
        assert rows[-1][1] == str(2**60 + 59)
        assert_allclose(np.load("out.npy"), numbers(rows), 1e-15)
    assert pl.read_parquet("out.parquet")["n"].equals(frame["n"])
    assert_allclose(
        numbers(run("embed out.npy")),
        np.load("out.npy") @ fastdr.PCA().fit(np.load("out.npy")).components_.T,
        atol=1e-9,
    )


def test_only_fastdr_models_load(run, tmp_path):
    (tmp_path / "pickled").write_bytes(pickle.dumps(fastdr.PCA().fit(X)))
    skops.io.dump(
        {"model": FunctionTransformer(print), "features": [], "centre": 0, "scale": 1}, "function"
    )
    for name in ("pickled", "function"):
        assert "is not a model" in run(f"transform {name} in.csv", fails=True)


def test_compare(run, tmp_path):
    rows = run("compare in.csv --label kind --plot all.png")
    assert [row[0] for row in rows] == ["method", "pca", "isomap", "lle", "mds"]
    expected = fastdr.trustworthiness(X, PCA(2).fit_transform(X), n_neighbors=10)
    assert float(rows[1][2]) == pytest.approx(expected, abs=1e-4)
    assert (tmp_path / "all.png").exists()


def test_bench_and_demo(run, tmp_path, capsys):
    assert all(float(row[-1].split()[-1]) < 1e-4 for row in run("bench --rows 300")[1:])
    timing.demonstrate(tmp_path / "demo.png", rows=800)
    assert all(float(row.split()[-1]) < 1e-6 for row in capsys.readouterr().out.splitlines()[1:])
    assert (tmp_path / "demo.png").exists()


def test_help_does_not_import_scikit_learn():
    code = (
        "import sys, fastdr.cli as c; c.main(['embed', '--help']); print('sklearn' in sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "--save-model" in printed and printed.endswith("False\n")
