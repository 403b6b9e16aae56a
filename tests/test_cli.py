import inspect
import io
import subprocess
import sys

import pandas as pd
import pytest

import pacebridge
from pacebridge.cli.output import print_table
from pacebridge.stages import LISTINGS, find_stage
from tests.recorded import FIXTURES

PANEL = FIXTURES / "slopes/leave_one_out/panel.csv"
unix = pytest.mark.skipif(sys.platform == "win32", reason="there, the R engine is refused outright")


@pytest.mark.parametrize("command", LISTINGS)
def test_every_option_is_a_documented_flag_and_keyword(cli, command):
    finished, stage = cli(command, "--help"), find_stage(command)
    keywords = inspect.signature(getattr(pacebridge, LISTINGS[command].function)).parameters
    assert finished.status == 0
    for name, field in stage.options.model_fields.items():
        assert field.description, name
        assert name in keywords
        if name not in stage.positional:
            for_arrays = name in ("probe_names", "sample_names")
            assert (f"--{name.replace('_', '-')}" in finished.out) != for_arrays, name


def test_piped_output_is_the_functions_table_at_full_precision(cli):
    finished = cli("slopes", PANEL, "--model", "linear")
    printed = pd.read_csv(io.StringIO(finished.out), dtype={"id": str}, engine="pyarrow")
    pd.testing.assert_frame_equal(
        printed, pacebridge.fit_slopes(PANEL, model="linear").table, check_exact=True
    )
    assert "log_likelihood" in finished.err


def test_a_saved_folder_is_the_next_commands_input(cli, tmp_path):
    assert cli("slopes", PANEL, "--model", "linear", "-o", tmp_path / "fit").status == 0
    assert pacebridge.load(tmp_path / "fit").options["model"] == "linear"
    assert cli("scale", tmp_path / "fit", PANEL).out.startswith("id,ratio,pace")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv"),
        ([PANEL, "--value", "z"], "no column 'z'"),
        ([PANEL, "--model", "cubic"], "cubic"),
        ([PANEL, "--jobs", "0"], "'jobs' cannot be 0"),
        ([PANEL, "--nonsense"], "--nonsense"),
        ([PANEL, "--missing-value", "x", "y"], "Nothing takes 'y'. For several values, repeat"),
        ([], "slopes takes PANEL"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, tmp_path, arguments, message):
    finished = cli("slopes", *arguments, "-o", tmp_path / "fit")
    assert (finished.status, finished.out) == (2, "")
    assert message in finished.err
    assert not list(tmp_path.iterdir())


@unix
def test_without_r_the_r_engine_exits_3(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path))
    monkeypatch.setattr("pacebridge.rbridge.runtime.find_spec", lambda name: None)
    finished = cli("slopes", PANEL, "--engine", "r")
    assert finished.status == 3
    assert "pacebridge r install" in finished.err
    assert "R engine: not ready" in cli("doctor").out


@unix
def test_r_is_not_installed_under_a_path_with_a_space(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path / "my files"))
    finished = cli("r", "install")
    assert finished.status == 2
    assert "PACEBRIDGE_HOME" in finished.err


def test_ctrl_c_exits_130(cli, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("pacebridge.pace.slopes.fit_panel", interrupt)
    assert cli("slopes", PANEL).status == 130


def test_help_loads_no_heavy_library():
    program = (
        "import sys; from pacebridge.cli.main import main; main(['--help']); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert not {"numpy", "pandas", "pydantic", "polars"} & set(printed.stdout.split())


def test_a_small_model_loads_no_library_that_it_does_not_use():
    program = "import sys; from pacebridge.cli.main import main; print(main(), *sys.modules)"
    call = ["fit", "lm(value ~ years)", PANEL]
    printed = subprocess.run(
        [sys.executable, "-c", program, *call], capture_output=True, text=True, check=True
    )
    status, *loaded = printed.stdout.splitlines()[-1].split()
    unused = {"rich", "joblib", "numba", "matplotlib", "scipy.stats", "numpy.f2py.rules"}
    assert (status, unused & {*loaded}) == ("0", set())


def test_a_lone_matrix_is_not_called_missing(cli):
    assert "epm takes BETAS and then SAMPLES" in cli("epm", PANEL, "--age", "age").err


@pytest.mark.parametrize(
    ("term", "message"), [("age,sex", "Join its columns with +"), ("strata(sex)", "Use --strata")]
)
def test_a_term_written_by_habit_is_told_the_way(cli, term, message):
    model = ["--scores", "bili", "--time", "futime", "--event", "status", "--event-value", "2"]
    assert message in cli("cox", pacebridge.dataset("pbcseq"), *model, "--adjust", term).err


def test_strict_alone_verifies(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path))
    monkeypatch.setattr("pacebridge.rbridge.runtime.find_spec", lambda name: None)
    assert cli("slopes", PANEL, "--model", "linear", "--strict").status == 3


def test_a_narrow_terminal_splits_no_number(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    print_table(pd.DataFrame({"score": ["pace"], **dict.fromkeys("abcde", 7.61382e-60)}))
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 40
    assert (printed.count("7.61382e-60"), printed.count("pace")) == (5, 3)


def test_a_missing_value_for_a_column_that_no_table_has_is_refused(cli, tmp_path):
    (file := tmp_path / "t.csv").write_text("x,age\n1,40\n2,50\n4,60\n3,70\n-999,80\n")
    command = ("age-trend", file, "--scores", "x", "--age", "age", "--missing-value")
    assert "names the column 'y'" in cli(*command, "y=-999").err
    assert float(cli(*command, "X=-999").out.splitlines()[1].split(",")[1]) == pytest.approx(0.08)
