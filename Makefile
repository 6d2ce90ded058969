# To use another Python or JAX: make test PYTHON=python3.12 VENV=.venv-3.12 PINS=jax==0.11.2
PYTHON ?= python3
VENV ?= .venv
PINS ?=
PEERS_VENV ?= .venv-peers

BIN := $(VENV)/bin
PYTEST := $(BIN)/python -m pytest -q
# Less optimised machine code halves the time to compile. The slow tests run on the usual code.
QUICK := XLA_FLAGS="--xla_backend_optimization_level=1 --xla_llvm_disable_expensive_passes=true"
# pip compiles nothing, since most modules are never imported. Python compiles those that are.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install test test-all test-tfds lint benchmark peers clean

demo: $(VENV)/.installed-demo
	$(BIN)/hierjax compare

install: $(VENV)/.installed-dev

test: $(VENV)/.installed-test
	$(QUICK) $(PYTEST) -n 2 --dist=loadfile -m "not slow and not devices"
	$(QUICK) JAX_NUM_CPU_DEVICES=3 $(PYTEST) -m "not slow and devices" tests/engine

test-all: test $(VENV)/.installed-dev
	$(PYTEST) -n 2 --dist=worksteal -m "slow and not devices"
	JAX_NUM_CPU_DEVICES=3 $(PYTEST) -m "slow and devices" tests/engine

test-tfds: $(VENV)/.installed-test $(VENV)/.installed-tfds
	$(BIN)/python -c "import hierjax.datasets.tfds"  # or else its tests would be skipped
	$(PYTEST) tests/datasets/test_tfds.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

benchmark: $(VENV)/.installed-dev
	$(BIN)/python -m experiments.benchmark

peers: $(PEERS_VENV)/.installed

clean:
	rm -rf $(VENV) $(PEERS_VENV) build *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs hierjax with one extra.
$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]" $(PINS)
	touch $@

# LibMultiLabel and PECOS need an older NumPy than JAX accepts.
$(PEERS_VENV)/.installed: third_party/requirements-old.txt
	$(PYTHON) -m venv $(PEERS_VENV)
	$(PEERS_VENV)/bin/python -m pip install --quiet --requirement $<
	$(PEERS_VENV)/bin/python -m pip install --quiet --no-deps libpecos==1.2.8
	touch $@
