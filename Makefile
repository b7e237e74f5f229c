PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: run test lint lab notebooks real

# The bundled suite: no key, no network after the install.
run: $(VENV)/.core
	$(BIN)/wfkit eval

test: $(VENV)/.with-test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

lab: $(VENV)/.with-lab
	$(BIN)/jupyter lab $$([ "$$(id -u)" != 0 ] || echo --allow-root) notebooks/01-quick-start.ipynb

# Refresh the outputs that are committed with the notebooks.
notebooks: $(VENV)/.with-lab
	$(BIN)/jupyter nbconvert --execute --inplace --ExecutePreprocessor.record_timing=False notebooks/*.ipynb

# Real tickets through a real model on llama.cpp, twice. The second run must send nothing.
real: $(VENV)/.with-gguf
	BIN=$(BIN) sh evals/real_model.sh

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "wfkit needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable .
	@touch $@

$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[$*]'
	@touch $@ $(VENV)/.core
