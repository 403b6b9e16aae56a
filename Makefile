PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint fixtures generated docs bench r

demo: .venv/installed
	$(BIN)/pacebridge demo

test: .venv/developing r
	$(BIN)/pytest -n auto --dist loadfile

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All of them, or some: make fixtures CASES="cox slopes/singular"
fixtures: r
	$(BIN)/python tools/rscript.py fixtures/record.R $(CASES)

r: .venv/installed
	$(BIN)/pacebridge r install

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/developing: .venv/installed
	$(BIN)/pip install --quiet --editable ".[anndata,dask]" --group dev
	touch $@
