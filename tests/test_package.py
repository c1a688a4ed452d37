import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastdr

ROOT = Path(__file__).parents[1]


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_kernels_do_not_import_scikit_learn():
    result = python(
        "import sys, fastdr\n"
        "fastdr.shortest_path(fastdr.kneighbors_graph(fastdr.pairwise_kernels([[1], [2]]), 1))\n"
        "print('sklearn' in sys.modules)"
    )
    assert result.stdout == "False\n"


def test_imports_point_down_the_layers():
    layers = [
        "runtime",
        "kernels",
        "linalg",
        "linear manifold selection neural quality",
        "plot",
        "cli",
    ]
    depth = {name: at for at, names in enumerate(layers) for name in names.split()}
    for path in (ROOT / "fastdr").rglob("*.py"):
        own = path.relative_to(ROOT / "fastdr").parts[0].removesuffix(".py")
        used = set(re.findall(r"^\s*from fastdr\.(\w+)", path.read_text(), re.MULTILINE)) - {"_ext"}
        if own == "reference":
            assert used <= {"reference"}, path
        elif own in depth:
            assert all(depth[name] <= depth[own] for name in used), path


def test_version():
    assert f'version = "{fastdr.__version__}"' in (ROOT / "pyproject.toml").read_text()


def test_baseline_can_be_forced():
    code = (
        "import sys, fastdr; fastdr.kneighbors([[0], [1]], 1)\n"
        "print({name.split('_')[-1] for name in sys.modules if name.startswith('fastdr._ext.')})"
    )
    loaded = python(code, FASTDR_SIMD="baseline").stdout
    assert "baseline" in loaded and "avx" not in loaded
    assert "FASTDR_SIMD='mmx' cannot run" in python(code, FASTDR_SIMD="mmx").stderr


@pytest.mark.parametrize("name", fastdr.__all__)
def test_docstring_examples(name):
    example = doctest.DocTestParser().get_doctest(getattr(fastdr, name).__doc__, {}, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted and not result.failed


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_pages_run_and_link(page):
    text, names = page.read_text(), {}
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()
