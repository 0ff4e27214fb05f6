PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable
# pip would compile on one core, packages' own tests too. Some files are for other Pythons, and fail.
COMPILE := $(BIN)/python -m compileall -qq -j 0 -x /tests/ .venv/lib || true
PARALLEL := --numprocesses 2 --dist loadfile --no-loadscope-reorder
LOWEST ?= .venv/lowest
UV := $(LOWEST)/bin/uv pip install --quiet --python $(LOWEST)

.PHONY: run studies test test-lowest benchmark

run: .venv/.installed
	$(BIN)/tgg run

studies: .venv/.installed
	$(BIN)/tgg run --studies

test: .venv/.installed-dev
	$(BIN)/python -m tests.programs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest $(PARALLEL)

# The tests on the lowest versions that pyproject.toml allows. Not in CI: it downloads several GB.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(UV) --upgrade --resolution lowest-direct --editable ".[encoders,dask,export,heic,web]"
	$(UV) build hatchling hypothesis import-linter playwright pytest pytest-xdist
	$(LOWEST)/bin/python -m pytest $(PARALLEL) $(ARGS)

benchmark: .venv/.installed
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes the first time"
	$(INSTALL) .
	@$(COMPILE)
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev,encoders,dask,export,heic,web]"
	@$(COMPILE)
	@touch $@ .venv/.installed
