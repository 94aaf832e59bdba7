PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
LOWEST = .venv/lowest
COMPILED_SOURCES = $(wildcard raycrawl/web/compiled/*.pyx raycrawl/web/compiled/*.pxi)
# Tests spend part of their time waiting, so more processes than cores pay off. Each process starts a Ray of its own.
TEST_PROCESSES ?= 3
CLUSTER_TEST_PROCESSES ?= 4
# The slow tests in these folders run in virtual time, so they need only CPU time and can take it whenever it is free.
VIRTUAL_TIME = tests/schedule tests/sim

.PHONY: install install-lowest sites demo test test-cluster test-deadlines test-virtual-time test-lowest lint bench fuzz reference constraints

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt $(COMPILED_SOURCES)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "raycrawl needs Python 3.11 or newer; set PYTHON")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q raycrawl
	touch $@

# The sites on real frameworks, which the rendering tests and benchmark crawl. This needs Node.js and npm.
SITES = tests/sites
SITE_SOURCES = $(shell find $(SITES) -name node_modules -prune -o -name dist -prune -o -type f ! -name '*.py*' -print)

sites: $(SITES)/dist/built

$(SITES)/node_modules/installed: $(SITES)/package.json $(SITES)/package-lock.json
	cd $(SITES) && npm ci
	touch $@

$(SITES)/dist/built: $(SITES)/node_modules/installed $(SITE_SOURCES)
	cd $(SITES) && node build.js
	touch $@

demo: install
	$(BIN)/raycrawl demo

test: install
	$(BIN)/pytest -n $(TEST_PROCESSES)

test-cluster: install
	$(BIN)/pytest -n $(CLUSTER_TEST_PROCESSES) -m 'cluster and not deadline' $(addprefix --ignore=,$(VIRTUAL_TIME))
	$(MAKE) --jobs=2 --keep-going test-deadlines test-virtual-time

# There is one process for each `xdist_group` of these tests.
test-deadlines: install
	$(BIN)/pytest -n 3 --dist=loadgroup -m 'cluster and deadline'

test-virtual-time: install
	nice -n 19 $(BIN)/pytest --quiet -m 'cluster and not deadline' $(VIRTUAL_TIME)

# A second environment, with the lowest version of each dependency that pyproject.toml allows.
install-lowest: $(LOWEST)/installed

$(LOWEST)/installed: pyproject.toml $(COMPILED_SOURCES) | $(VENV)/installed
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

# The benchmarks contact only their own servers. Where this script exists, it takes every other network away too.
ISOLATE ?= $(wildcard ../shared/bin/loopback-only)

bench: install sites
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.throughput
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.throughput --sites manuals
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.first_result
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.polite
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.long_crawl --in-flight
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.long_crawl
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.resume --waiting 2000000 --whole
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.resume
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.uncompiled
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.seen
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.frontier
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.hanging
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.orders
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.forecasts
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.revisits
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.long_list
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.large_crawl
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.large_log
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.main_text
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.forms
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.rendering
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.rendering --memory
	$(ISOLATE) $(BIN)/pytest -m benchmark
	$(ISOLATE) $(BIN)/python -m tests.benchmarks.real_apps

# This takes an hour, and needs the Debian packages clang and libclang-rt-dev.
fuzz: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[fuzz]'
	$(ISOLATE) $(BIN)/python -m tests.web.compiled.fuzz

reference: install
	$(BIN)/python -m tests.job_reference

# Pins what is installed now. Upgrade in the environment first.
constraints: install
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt
