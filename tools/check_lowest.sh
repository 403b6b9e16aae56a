#!/usr/bin/env bash
# Runs native tests under the oldest Python and the lowest versions that pyproject.toml allows.
# Arguments replace the usual tests, which between them use every dependency.
set -euo pipefail
uv=$PWD/.venv/bin/uv
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
python=$away/venv/bin/python

"$uv" venv --quiet --python 3.11 "$away/venv"
"$uv" pip install --quiet --python "$python" --resolution lowest-direct --editable ".[anndata,dask]"
"$uv" pip install --quiet --python "$python" pytest hypothesis

usual=(
  tests/test_fixtures.py
  tests/test_cli.py
  "tests/test_cluster.py::test_the_cluster_gives_the_serial_result_though_a_worker_is_killed[permutations]"
  tests/io/betas/test_{plain_lines,sources,text}.py
  tests/io/test_{checksums,results,rfiles,table_columns,table_files,typed_sources}.py
  tests/clocks/test_{adding,known_clocks}.py
  tests/report/test_journal.py
  tests/stored
  tests/rbridge/test_install.py::test_a_folder_that_is_unfinished_cut_or_outdated_is_refused
)
# Two versions of numba would overwrite each other's cache.
NUMBA_CACHE_DIR=$away/numba "$python" -m pytest --quiet -m "not r" --disable-warnings \
  -p no:cacheprovider --basetemp "$away/tests" "${@:-${usual[@]}}"
