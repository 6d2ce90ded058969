# To use another Python or JAX: make test PYTHON=python3.12 VENV=.venv-3.12 PINS=jax==0.11.2
# To test the TFDS builders too: make test VENV=.venv-tfds EXTRAS=dev,tfds
PYTHON ?= python3
VENV ?= .venv
PINS ?=
EXTRAS ?= dev
PEERS_VENV ?= .venv-peers

BIN := $(VENV)/bin
READY := $(VENV)/.installed

.PHONY: demo install test lint benchmark peers clean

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

peers: $(PEERS_VENV)/.installed

clean:
	rm -rf $(VENV) $(PEERS_VENV) build *.egg-info

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(PINS)
	touch $@

# LibMultiLabel and PECOS need an older NumPy than JAX accepts.
$(PEERS_VENV)/.installed: third_party/requirements-old.txt
	$(PYTHON) -m venv $(PEERS_VENV)
	$(PEERS_VENV)/bin/python -m pip install --quiet --requirement $<
	$(PEERS_VENV)/bin/python -m pip install --quiet --no-deps libpecos==1.2.8
	touch $@
