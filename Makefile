PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test install

demo: install
	$(BIN)/evolve run two_bands --time 15s

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
