PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test docs bench

demo: $(VENV)/.has-library
	$(BIN)/likelier demo

test: $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/mkdocs build
	$(BIN)/pytest -q -n 2

docs: $(VENV)/.has-docs
	$(BIN)/mkdocs build

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks $(FAMILY)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-library: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
