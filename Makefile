# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN = .venv/bin
BUILD_INPUTS = pyproject.toml setup.py $(wildcard src_ext/*.* src_ext/simd/*)
PEERS = tapkee scikit-learn-intelex faiss-cpu pykdtree scikit-bio minisom somoclu

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint bench clean

demo: .venv/built
	$(BIN)/python -m fastdr.demo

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

clean:
	rm -rf .venv build dist *.egg-info fastdr/_ext/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: $(BUILD_INPUTS) | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[plot]"
	touch $@

.venv/tools: .venv/built
	$(BIN)/python -c "import tomllib; extras = tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']; print(*extras['test'], sep='\n')" > .venv/tools.txt
	$(BIN)/python -m pip install -q -r .venv/tools.txt
	touch $@

# A peer that does not install here is skipped by name.
.venv/peers: Makefile | $(BIN)/python
	-for peer in $(PEERS); do $(BIN)/python -m pip install -q $$peer; done
	touch $@
