name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: bash .ci/run

  # These jobs have never run: pacebridge has been tested on Linux alone.
  # They test the native engine, without R. On Windows, the tests that need POSIX skip.
  native:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest] # macos-latest is Apple Silicon
        python: ["3.11", "3.14"]
    defaults:
      run:
        shell: bash
    env:
      OMP_NUM_THREADS: "1"
      OPENBLAS_NUM_THREADS: "1"
      VECLIB_MAXIMUM_THREADS: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --upgrade "pip>=25.1"
      - run: python -m pip install --editable ".[anndata,dask]" --group dev
      - name: Run the demo twice, with the system's own encoding
        working-directory: ${{ runner.temp }}
        run: |
          pacebridge demo
          pacebridge demo
          pacebridge clocks list | head -n 3
      - name: Test
        env:
          PYTHONUTF8: "1" # for the tests' own files; tests/test_portability.py holds the package's
        run: python -m pytest -n auto --dist loadfile -m "not r" --ignore tests/rbridge
