"""Every public function says what it returns, and has an example that runs as written."""

import doctest
import inspect

import pytest

import pacebridge
from pacebridge import models, r_style
from pacebridge.stages import LISTINGS, find_stage
from tests.recorded import CASES, recorded_result

FUNCTIONS = [
    pytest.param(function, id=name, marks=[pytest.mark.r] * (name == "verify_study"))
    for module in (pacebridge, models, r_style)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
]
NOT_RUN = {"add_reference", "add_clocks", "run_demo"}
"""Two download, and the demo has its own test."""


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_example_runs(function, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, text = function.__name__, inspect.getdoc(function)
    if name == "add_clock":
        monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path))
    assert "\nReturns\n-------\n" in text
    test = doctest.DocTestParser().get_doctest(text.split("\nExamples\n")[1], {}, name, None, 0)
    calls = [one for one in test.examples if f"{name}(" in one.source]
    assert any(doctest.SKIP not in one.options or name in NOT_RUN for one in calls)
    assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed


@pytest.mark.parametrize("command", LISTINGS)
def test_the_declared_tables_are_the_real_ones(command):
    declared = list(find_stage(command).tables)
    real = [list(recorded_result(case).tables) for case in CASES if case.startswith(f"{command}/")]
    assert set(declared) == set().union(*real)
    assert {names[0] for names in real if declared[0] in names} == {declared[0]}
