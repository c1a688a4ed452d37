# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN = .venv/bin
BUILD_INPUTS = pyproject.toml setup.py $(wildcard src_ext/*.* src_ext/simd/*)
PEERS = tapkee scikit-learn-intelex faiss-cpu pykdtree scikit-bio minisom somoclu

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint bench drop-in wheel clean

demo: .venv/built
	$(BIN)/fastdr demo

test: .venv/tools
	$(BIN)/pytest -q $(ARGS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(find src_ext -name '*.pyx' -o -name '*.pxi')
	$(BIN)/mypy

# ONLY=isomap runs the jobs whose names match. The two variables would slow the peers' BLAS.
bench: .venv/tools .venv/peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/pytest -q -rs benchmarks -k "$(ONLY)" $(ARGS)

# scikit-learn's own tests of the classes that fastdr replaces, with fastdr's swapped in.
drop-in: .venv/tools
	$(BIN)/python -m tests.drop_in $(ARGS)

# The sdist, and from it one wheel for every Python from 3.11 up, repaired to manylinux.
wheel: | $(BIN)/python
	$(BIN)/python -m pip install -q build auditwheel patchelf
	rm -rf dist build/wheel
	$(BIN)/python -m build --outdir build/wheel
	$(BIN)/auditwheel repair --strip --wheel-dir dist build/wheel/*.whl
	cp build/wheel/*.tar.gz dist

clean:
	rm -rf .venv build dist *.egg-info fastdr/_ext/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[cli]"
	touch $@

.venv/tools: .venv/built
	$(BIN)/python -c "import tomllib; extras = tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']; print(*extras['test'], sep='\n')" > .venv/tools.txt
	$(BIN)/python -m pip install -q -r .venv/tools.txt
	touch $@

# A peer that does not install here is skipped by name.
.venv/peers: Makefile | $(BIN)/python
	-for peer in $(PEERS); do $(BIN)/python -m pip install -q $$peer; done
	touch $@
