# To use another Python or JAX: make test PYTHON=python3.12 VENV=.venv-3.12 PINS=jax==0.11.2
# To test the TFDS builders too: make test VENV=.venv-tfds EXTRAS=dev,tfds
PYTHON ?= python3
VENV ?= .venv
PINS ?=
EXTRAS ?= dev

BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo install test lint benchmark clean

demo: $(READY)
	$(BIN)/hierjax compare

install: $(READY)

test: $(READY)
	$(BIN)/python -m pytest -q -n 2 --dist=loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(READY)
	$(BIN)/python -m experiments.benchmark

clean:
	rm -rf $(VENV) build *.egg-info

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(PINS)
	touch $@
