PYTHON ?= python3
BIN := .venv/bin
# An older wheel is better than compiling the newest release.
INSTALL := $(BIN)/pip install --prefer-binary
ON_A_SCREEN := $(if $(shell command -v xvfb-run),xvfb-run -a -s "-screen 0 1440x1000x24")

.PHONY: demo test test-full bench results

demo: .venv/installed
	$(BIN)/sau-net count examples/images --out demo --save points,overlay --overwrite
	@cat demo/counts.csv

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

# Needs Chromium on PATH, the network for the encoder, the public data sets in $CELL_DATA, and a screen or Xvfb.
test-full: .venv/installed-dev
	$(INSTALL) -q -e ".[browser,viewer,bioimageio]"
	$(INSTALL) -q --no-deps --upgrade --target .venv/jax jax jaxlib  # kept apart, since TensorFlow would import it
	$(BIN)/pytest -q -m "data or download or browser or bioimageio or jax"
	$(ON_A_SCREEN) $(BIN)/pytest -q -m viewer

bench: .venv/installed
	$(BIN)/python experiments/benchmark_speed.py $(FLAGS)

results: .venv/installed
	$(BIN)/python experiments/make_results.py

# Checked before .venv is made, since it would keep the wrong Python.
$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' || { \
		echo "This needs Python 3.11 to 3.14, and $(PYTHON) is not one. Name one: make PYTHON=python3.13" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: setup.py requirements.txt | $(BIN)/python
	$(INSTALL) -e .
	touch $@

.venv/installed-dev: setup.py requirements.txt | $(BIN)/python
	$(INSTALL) -e ".[dev,cluster]"
	touch .venv/installed $@
