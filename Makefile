PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
LOWEST = .venv/lowest
# Tests spend part of their time waiting, so more processes than cores pay off. Each process starts a Ray of its own.
TEST_PROCESSES ?= 3
CLUSTER_TEST_PROCESSES ?= 4

.PHONY: install install-lowest demo test test-cluster test-lowest lint bench reference constraints

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt $(wildcard raycrawl/web/*/*.c)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "raycrawl needs Python 3.11 or newer; set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q raycrawl
	touch $@

demo: install
	$(BIN)/raycrawl demo

test: install
	$(BIN)/pytest -n $(TEST_PROCESSES)

test-cluster: install
	$(BIN)/pytest -n $(CLUSTER_TEST_PROCESSES) -m 'cluster and not deadline'
	$(BIN)/pytest -n 2 -m 'cluster and deadline'

# A second environment, with the lowest version of each dependency that pyproject.toml allows.
install-lowest: $(LOWEST)/installed

$(LOWEST)/installed: pyproject.toml $(wildcard raycrawl/web/*/*.c) | $(VENV)/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(PYTHON) -m venv --clear --without-pip $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable .
	$(BIN)/uv pip freeze --quiet --python $(LOWEST) --exclude-editable > $(LOWEST)/lowest.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --compile-bytecode --constraint $(LOWEST)/lowest.txt --editable '.[dev]'
	touch $@

test-lowest: install-lowest
	$(LOWEST)/bin/pytest -n $(TEST_PROCESSES)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python -m tests.benchmarks.throughput
	$(BIN)/python -m tests.benchmarks.polite
	$(BIN)/python -m tests.benchmarks.long_crawl --in-flight
	$(BIN)/python -m tests.benchmarks.long_crawl
	$(BIN)/python -m tests.benchmarks.seen
	$(BIN)/python -m tests.benchmarks.frontier
	$(BIN)/python -m tests.benchmarks.hanging
	$(BIN)/python -m tests.benchmarks.orders
	$(BIN)/python -m tests.benchmarks.forecasts
	$(BIN)/python -m tests.benchmarks.revisits
	$(BIN)/python -m tests.benchmarks.large_crawl
	$(BIN)/python -m tests.benchmarks.large_log
	$(BIN)/python -m tests.benchmarks.main_text
	$(BIN)/python -m tests.benchmarks.real_apps
	$(BIN)/pytest -m benchmark

reference: install
	$(BIN)/python -m tests.job_reference

# Pins what is installed now. Upgrade in the environment first.
constraints: install
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
