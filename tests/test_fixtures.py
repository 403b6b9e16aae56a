"""Both engines against the answers that plain Rscript recorded."""

import pytest

from pacebridge.engines import run_stage
from pacebridge.parity.differences import AGREES, compare_results
from pacebridge.rbridge.calls import has_package
from pacebridge.rbridge.runtime import CRAN_ONLY
from pacebridge.stages import LISTINGS
from tests.recorded import CASES, load_case, recorded_result


@pytest.mark.parametrize("case", CASES)
def test_engine_gives_the_recorded_answers(case, engine):
    stage, options = load_case(case)
    for package in set(stage.r_packages_for(options)) & set(CRAN_ONLY):
        if engine == "r" and not has_package(package):
            pytest.skip(f"the R package {package} is not installed")
    result, recorded = run_stage(stage, options, engine), recorded_result(case)

    layout = [[(name, list(table)) for name, table in r.tables.items()] for r in (result, recorded)]
    assert layout[0] == layout[1]
    parity = compare_results(result, recorded, stage.tolerances_for(result))
    failures = parity[parity["status"] != AGREES]
    assert failures.empty, failures.to_string()


@pytest.mark.parametrize("command", LISTINGS)
def test_every_stage_has_a_fixture(command):
    assert any(case.startswith(f"{command}/") for case in CASES)
