#!/usr/bin/env bash
# Installs a built wheel outside the checkout, and runs the demo and the R engine from it.
set -euo pipefail
uv=$PWD/.venv/bin/uv
python=$PWD/.venv/bin/python
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT

"$uv" build --quiet --python "$python" --out-dir "$away"
cd "$away"
"$uv" venv --quiet --python "$python" venv
"$uv" pip install --quiet --python venv/bin/python ./*.whl
venv/bin/pacebridge demo -o demo
venv/bin/pacebridge r install --no-cran
venv/bin/pacebridge simulate epm --samples 40 --sites 30 -o data
venv/bin/pacebridge epm data/simulated_betas.csv data/simulated_samples.csv --age age --verify -o fit
