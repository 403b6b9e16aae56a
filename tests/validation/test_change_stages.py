"""What reliability, age-trend, within and trial have in common."""

import re
import shutil
from io import BytesIO

import pandas as pd
import pytest

import pacebridge
from pacebridge.core.errors import InputError
from pacebridge.engines import Job
from pacebridge.rbridge import calls
from pacebridge.rbridge.runtime import CRAN_ONLY, SCRIPTS
from pacebridge.stages import find_stage
from pacebridge.validation.simulate_trial import simulate_trial

TABLE = simulate_trial(30, missed=0.1)
TRIAL = {"id": "id", "visit": "month", "arm": "arm", "baseline": "0", "control": "control"}
OPTIONS = {
    "reliability": {"id": "id", "age": "age", "boot": 10},
    "age_trend": {"age": "age", "id": "id"},
    "within_change": {"id": "id", "time": "month"},
    "trial": {**TRIAL, "age": "age"},
}
CODE = {
    "id": "stop('id')",
    "arm": "`arm` ~ 1 | x",
    "sex": "__import__('sys').exit()",
    "month": "k",
    "age": "I(age^2) + $\\beta$",
    "pace": "TNF-α (pg/ml) $x^$",
}
each_stage = pytest.mark.parametrize("function", OPTIONS)


def run(function, table=TABLE, **changes):
    options = {"scores": "pace", "adjust": "sex"} | OPTIONS[function] | changes
    return getattr(pacebridge, function)(table, **options)


@pytest.fixture
def without_cran(monkeypatch, tmp_path):
    """The packages are reported absent, and a script that calls one all the same will fail."""
    shutil.copytree(SCRIPTS, scripts := tmp_path / "scripts")
    for script in scripts.glob("*.R"):
        code = re.sub(f"({'|'.join(CRAN_ONLY)})::", "absent::", script.read_text("utf-8"))
        script.write_text(code, "utf-8")
    installed = calls.r_versions

    def r_versions(packages):
        return {
            name: None if name in CRAN_ONLY else version
            for name, version in installed(packages).items()
        }

    monkeypatch.setattr(calls, "SCRIPTS", scripts)
    monkeypatch.setattr(calls, "r_versions", r_versions)


@pytest.fixture
def command(cli, tmp_path):
    TABLE.to_csv(path := tmp_path / "table.csv", index=False)

    def run_command(name, *more):
        flags = [part for key, value in OPTIONS[name].items() for part in (f"--{key}", value)]
        return cli(name, path, "--scores", "pace", *flags, *more)

    return run_command


@pytest.mark.r
@each_stage
def test_a_column_named_like_code_is_only_a_name(function):
    names = {key: CODE.get(value, value) for key, value in OPTIONS[function].items()}
    table = TABLE.rename(columns=CODE)
    result = run(function, table, scores=CODE["pace"], adjust=CODE["sex"], verify=True, **names)
    pd.testing.assert_frame_equal(result.table.assign(score="pace"), run(function).table)
    result.plot().savefig(BytesIO(), format="png", dpi=30)


@each_stage
@pytest.mark.parametrize("option", ["scores", "adjust"])
def test_an_unknown_column_is_named(function, option):
    with pytest.raises(InputError, match=r"'paec'.*Did you mean 'pace'"):
        run(function, **{option: "paec"})


@each_stage
def test_impossible_ages_and_rounding_errors_are_refused(function):
    with pytest.raises(InputError, match=r"cannot be an age.*--missing-value"):
        run(function, TABLE.assign(age=TABLE["age"].mask(TABLE.index == 3, 999)), adjust="age")
    with pytest.raises(InputError, match="does not vary"):
        run(function, TABLE.assign(pace=0.3 + 1e-16 * (TABLE.index % 2)))


@pytest.mark.r
@each_stage
def test_engines_drop_the_same_rows_and_say_so_alike(function):
    table = TABLE.assign(
        pace=TABLE["pace"].mask(TABLE.index % 17 == 3), sex=TABLE["sex"].mask(TABLE.index % 19 == 4)
    )
    result = run(function, table)
    stage = find_stage(result.stage)
    job = Job.read(stage, stage.options.parse(result.options | {"table": table}))
    in_r = job.run_in_r(stage.cross_check and stage.cross_check(result, calls.has_package))
    assert "rows were dropped for missing values" in result.notes[0]
    assert in_r.notes == result.notes


@each_stage
def test_saved_results_draw_a_panel_a_score_and_hold_no_id(function, tmp_path):
    table = TABLE.assign(other=TABLE["pace"] ** 2)
    before = table.copy()
    folder = run(function, table, scores=["pace", "other"]).save(tmp_path / "result")
    figure = pacebridge.load(folder).plot()
    assert [axes.get_title("left") for axes in figure.axes] == ["Pace", "Other"]
    assert not any("sim00" in file.read_text("utf-8") for file in folder.iterdir())
    pd.testing.assert_frame_equal(table, before)


@pytest.mark.r
@pytest.mark.parametrize(("name", "package"), [("reliability", "rptR"), ("trial", "clubSandwich")])
def test_the_r_engine_names_the_missing_package(name, package, without_cran, command):
    finished = command(name, "--engine", "r")
    assert (finished.status, finished.out) == (3, "")
    assert f"{package} is not installed" in finished.err


@pytest.mark.r
def test_without_rptr_all_is_checked_against_lme4(without_cran, command):
    result = run("reliability", boot=40, verify=True)
    assert set(result["parity"]["status"]) == {"agrees"}
    assert re.fullmatch(r"R [\d.]+, lme4 [\d.-]+", result["parity"]["checked_with"][0])
    assert "rptR is not installed" in result.notes[-1]
    assert command("reliability", "--verify", "--strict").status == 0


@pytest.mark.r
def test_without_clubsandwich_cr2_is_not_checked(without_cran, command):
    status = run("trial", verify=True)["parity"].set_index("quantity")["status"]
    robust = ["std_error", "conf_low", "conf_high", "p_value", "df"]
    tables = ["estimates", "means", "coefficients"]
    unchecked = [f"{table}.{column}" for table in tables for column in robust]
    assert set(status[unchecked]) == {"not checked"}
    assert set(status.drop(unchecked)) == {"agrees"}
    lenient, strict = command("trial", "--verify"), command("trial", "--verify", "--strict")
    assert (lenient.status, strict.status) == (0, 3)
    assert "15 were not checked" in lenient.err
