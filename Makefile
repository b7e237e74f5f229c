PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# The release that the figures were measured with.
TORCH ?= torch==2.13.0
# Installs skip compiling, which is left to the first import. Without this it would be every import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-local test-browser test-install lint lab notebooks picture real local-table held-out tuning recording bench throughput loading queue-speed eval-speed simulation-accuracy llama-server llama-model install-all

# The bundled suite: no key, no network after the install.
run: $(VENV)/.core
	$(BIN)/wfkit eval

test: $(VENV)/.with-test
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

# The simulations of docs/reference/figures.md at their full size, and the tests that take minutes.
test-slow: $(VENV)/.with-test
	WFKIT_TRIALS=400 OMP_NUM_THREADS=1 $(BIN)/pytest -s -m '' -k 'promise or slow' tests/evaluation tests/models tests/tuning

# The tests on real local models, which `make test` skips until this has fetched what they need.
test-local: $(VENV)/.with-test $(VENV)/.with-local llama-model
	$(BIN)/python evals/setup/fetch_models.py hf:google/flan-t5-small \
		hf:HuggingFaceTB/SmolLM2-135M-Instruct embed:Xenova/all-MiniLM-L6-v2 \
		embed:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
	WFKIT_TEST_LOCAL=required OMP_NUM_THREADS=1 $(BIN)/pytest tests/local

# The tests marked `browser`. They need chromium on the PATH.
test-browser: $(VENV)/.with-browser
	$(BIN)/pytest -m browser

# The wheel as users install it: see tests/install/run.sh. Name some checks with CHECKS="core pdf".
CHECKS ?= core lab dask mcp otel pdf testing embed local newest
test-install: $(VENV)/.with-uv
	PATH="$(abspath $(BIN)):$$PATH" TORCH='$(TORCH)' bash tests/install/run.sh $(CHECKS)

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

lab: $(VENV)/.with-lab
	$(BIN)/jupyter lab $$([ "$$(id -u)" != 0 ] || echo --allow-root) notebooks \
		--LabApp.default_url=/lab/tree/01-quick-start.ipynb

# Refresh the outputs that are committed with the notebooks. Name some with NOTEBOOKS=...
NOTEBOOKS ?= notebooks/*.ipynb
notebooks: $(VENV)/.with-lab
	TQDM_DISABLE=1 $(BIN)/python evals/setup/notebook_outputs.py $(NOTEBOOKS)

# The picture in the README. It needs chromium on the PATH.
picture: $(VENV)/.with-browser
	$(BIN)/python evals/setup/readme_picture.py

# Real tickets through a real model on llama.cpp, twice. The second run must send nothing.
real: llama-model
	BIN=$(BIN) sh evals/experiments/real_model.sh

# The table of local models in docs/reference/figures.md. Downloads come first, so that they are not timed.
local-table: $(VENV)/.with-local
	$(BIN)/python evals/setup/fetch_models.py hf:google/flan-t5-base embed:Xenova/all-MiniLM-L6-v2
	$(BIN)/python evals/experiments/suite_table.py evals/banking77-local.yaml

# The table of thresholds per class and cascades in docs/reference/figures.md.
held-out: $(VENV)/.with-embed
	$(BIN)/python evals/experiments/held_out.py

# What `tune` certifies on the public data sets, and its time and memory.
tuning: $(VENV)/.with-embed
	$(BIN)/python evals/experiments/tuning.py
	$(BIN)/python evals/benchmarks/tuning_speed.py

# The simulated queue against queueing theory.
simulation-accuracy: $(VENV)/.core
	$(BIN)/python evals/experiments/simulation_accuracy.py

# The bundled recording of flan-t5-base.
recording: $(VENV)/.with-local
	$(BIN)/python evals/setup/bundled_flan_t5.py

# Benchmarks. Each fails if it misses its target, so run it on a quiet machine.
throughput loading queue-speed: $(VENV)/.core
	$(BIN)/python evals/benchmarks/$(subst -,_,$@).py

# `wfkit eval` beside a plain scikit-learn script. Name some rows with ROWS="cfpb length".
eval-speed: $(VENV)/.core
	$(BIN)/python evals/benchmarks/eval_speed.py $(ROWS)

# wfkit against its peers: see docs/reference/speed.md. Name some rows with MEASURES="memory store".
bench: $(VENV)/.with-bench
	$(BIN)/python evals/benchmarks/engine $(MEASURES)

llama-server:
	sh evals/setup/llama.sh install

llama-model: llama-server $(VENV)/.with-gguf
	sh evals/setup/llama.sh convert $(BIN)/python

# All that CI needs in one run of pip, after which the checks can run side by side.
install-all: | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile $(TORCH) --editable '.[lint,test,browser,uv,local,gguf]'
	@cd $(VENV) && touch .core .with-lint .with-test .with-browser .with-uv .with-local .with-gguf

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "wfkit needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable .
	@touch $@

$(VENV)/.with-local: PINS = $(TORCH)
$(VENV)/.with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile $(PINS) --editable '.[$*]'
	@touch $@ $(VENV)/.core
