# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN = .venv/bin
BUILD_INPUTS = pyproject.toml setup.py $(wildcard src_ext/*.* src_ext/simd/*)
PEERS = tapkee scikit-learn-intelex faiss-cpu pykdtree scikit-bio minisom somoclu
# These two variables would slow the peers' BLAS.
FAIR = env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint bench bench-wide drop-in sanitize wheel clean

demo: .venv/built
	$(BIN)/fastdr demo

test: .venv/tools
	$(BIN)/pytest -q $(ARGS)

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $$(find src_ext -name '*.pyx' -o -name '*.pxi')
	$(BIN)/mypy

# ONLY=isomap runs the jobs whose names match.
bench: .venv/tools .venv/peers
	$(FAIR) $(BIN)/pytest -q -rs benchmarks -k "$(ONLY)" $(ARGS)

# A seeded sample of every call on every kind of input. ARGS=--help lists the options.
bench-wide: .venv/tools .venv/peers
	$(FAIR) $(BIN)/python -m benchmarks.wide $(ARGS)

# scikit-learn's own tests of the classes that fastdr replaces, with fastdr's swapped in.
drop-in: .venv/tools
	$(BIN)/python -m tests.drop_in $(ARGS)

# The tests on a separate build with AddressSanitizer, UBSan and Cython's bounds checks. It needs gcc.
SANITIZED = tests/kernels tests/linalg tests/linear tests/manifold tests/neural tests/selection \
	tests/test_any_input.py tests/test_quality.py
sanitize: .venv/tools
	mkdir -p build/sanitize
	cp -Rp fastdr src_ext tests setup.py pyproject.toml README.md LICENSE build/sanitize
	rm -f build/sanitize/fastdr/_ext/*.so
	cd build/sanitize && FASTDR_SANITIZE=1 python setup.py -q build_ext --inplace
	cd build/sanitize && ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
		LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
		python -m pytest -q --capture=sys $(or $(ARGS),$(SANITIZED))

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
