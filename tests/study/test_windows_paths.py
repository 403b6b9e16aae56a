"""A study file that was written on Windows."""

import pytest

from pacebridge import InputError
from pacebridge.io.outputs import windows
from pacebridge.study.preflight import open_study


@pytest.mark.parametrize("name", [r"'data\betas.csv'", r"'data\b*.csv'", r'"data\\betas.csv"'])
def test_backslashes_part_folders_on_every_system(project, name):
    (project.folder / "data").mkdir()
    moved = (project.folder / "betas.csv").rename(project.folder / "data/betas.csv")
    project.write(project.text.replace('"betas.csv"', name))
    assert moved in open_study(project.file).input_paths()


def test_a_backslash_that_toml_took_for_an_escape_is_explained(project):
    with pytest.raises(InputError, match="Part the folders with /"):
        project.run(project.text.replace('"betas.csv"', r'"data\betas.csv"'))


def test_a_step_cannot_be_named_after_a_device(project, monkeypatch):
    monkeypatch.setattr(windows, "IS_WINDOWS", True)
    with pytest.raises(InputError, match="keeps the name con for a device"):
        project.run(project.text.replace("[steps.cox]", '[steps.con]\nstage = "cox"'))
