PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: install demo test test-cluster lint bench constraints

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "raycrawl needs Python 3.11 or newer; set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q raycrawl
	touch $@

demo: install
	$(BIN)/raycrawl demo

test: install
	$(BIN)/pytest

test-cluster: install
	$(BIN)/pytest -m cluster

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m tests.benchmarks.throughput
	$(BIN)/python -m tests.benchmarks.hanging
	$(BIN)/python -m tests.benchmarks.orders

# Pins what is installed now. Upgrade in the environment first.
constraints: install
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
