PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs generated fixtures bench noise wheel-check r

demo: .venv/installed
	$(BIN)/pacebridge demo

# One thread each, since the tests already run on every core.
test: .venv/developing r
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --dist loadfile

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
	$(BIN)/pip install --quiet --group bench
	for stage in $(STAGES); do $(BIN)/python benchmarks/$$stage.py $(ARGS) || exit; done

# All of them, or some: make noise STAGES=epm. ARGS=--quick makes few runs.
noise: STAGES = epm pace power regressions training validation
noise: .venv/developing
	for stage in $(STAGES); do $(BIN)/python benchmarks/noise/$$stage.py $(ARGS) || exit; done

wheel-check: .venv/developing
	bash tools/check_wheel.sh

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
