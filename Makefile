PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
LOWEST ?= .venv/lowest
UV := $(LOWEST)/bin/uv pip install --quiet --python $(LOWEST)

.PHONY: run studies test test-lowest benchmark

run: .venv/.installed
	$(BIN)/tgg run

studies: .venv/.installed
	$(BIN)/tgg run --studies

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The tests on the lowest versions that pyproject.toml allows. Not in CI: it downloads several GB.
test-lowest:
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv
	$(UV) --upgrade --resolution lowest-direct --editable ".[encoders,dask]"
	$(UV) build hatchling hypothesis import-linter pytest pytest-xdist
	$(LOWEST)/bin/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

benchmark: .venv/.installed
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a few minutes the first time"
	$(INSTALL) .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev,encoders,dask]"
	@touch $@ .venv/.installed
