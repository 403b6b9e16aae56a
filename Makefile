PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

# uv leaves each module to be compiled when it is first imported, and the tests start many Pythons.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs generated fixtures bench noise wheel-check lowest r

demo: .venv/installed
	$(BIN)/pacebridge demo

# One thread each, since the tests already run on every core.
test lowest wheel-check: export OMP_NUM_THREADS = 1
test lowest wheel-check: export OPENBLAS_NUM_THREADS = 1

test: .venv/developing r
	$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/developing
	$(BIN)/mkdocs build --strict --quiet

generated: .venv/developing
	$(BIN)/python tools/generate.py

# All of them, or some: make fixtures CASES="cox slopes/singular"
fixtures: r
	$(BIN)/python tools/rscript.py fixtures/record.R $(CASES)

# All of them, or some: make bench STAGES="epm cox". ARGS=--quick uses small data.
STAGES ?= start pace epm score formats text_files train cox reliability models report
bench: .venv/developing r
	$(INSTALL) --group bench
	for stage in $(STAGES); do $(BIN)/python benchmarks/$$stage.py $(ARGS) || exit; done

# All of them, or some: make noise STAGES=epm. ARGS=--quick makes few runs.
noise: STAGES = epm pace power regressions training validation
noise: .venv/developing
	for stage in $(STAGES); do $(BIN)/python benchmarks/noise/$$stage.py $(ARGS) || exit; done

wheel-check: .venv/developing
	bash tools/check_wheel.sh

# The usual tests, or others: make lowest TESTS=tests/io
lowest: .venv/developing
	bash tools/check_lowest.sh $(TESTS)

r: .venv/developing
	$(BIN)/pacebridge r install

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/developing: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(INSTALL) --editable ".[anndata,dask]" --group dev
	touch $@ .venv/installed
