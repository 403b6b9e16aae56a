"""Writes a study as a plain R project, which needs no Python."""

import json
import re
import shutil
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from pacebridge.core.errors import InputError, in_study
from pacebridge.core.home import user_path
from pacebridge.core.notes import collect_notes
from pacebridge.core.r_source import literal
from pacebridge.core.result import Result
from pacebridge.io.outputs.atomic import StrPath, atomic_folder, check_destination
from pacebridge.io.outputs.checksums import fingerprint
from pacebridge.rbridge.runtime import SCRIPTS
from pacebridge.study.placing import template
from pacebridge.study.preflight import Study, open_study
from pacebridge.study.r_calls import Call, DataFolder, wrapped
from pacebridge.study.runner import Tell, execute, quiet, results_folder
from pacebridge.study.task_inputs import Inputs

_RUN = "run.R"
_CHECKSUMS = ".checksums.json"
_SOURCED = re.compile(r'^ *source\("([^"]+)"', re.MULTILINE)


def export_r(
    file: StrPath,
    output: StrPath | None = None,
    *,
    results: StrPath | None = None,
    all_tables: bool = False,
    tell: Tell = quiet,
) -> Path:
    """Write the R project, by default in NAME-r beside NAME.toml, and return its folder.

    The study is first brought up to date in its folder of `results`, as by `run_study`.
    Regressions are plain calls, which give the main tables; with `all_tables`, the stages' scripts.

    Returns
    -------
    Path
        The project's folder. `Rscript` runs the `run.R` in it.

    Examples
    --------
    >>> import pacebridge
    >>> from pathlib import Path
    >>> pacebridge.simulate_biomarkers(300).people.to_csv("people.csv")  # simulated
    >>> _ = Path("study.toml").write_text('''
    ... cohorts.main = { table = "people.csv", age = "age" }
    ... steps.age-trend = { scores = "true_pace" }
    ... ''')
    >>> pacebridge.export_r("study.toml").name
    'study-r'
    """
    study = open_study(file)
    path = study.file.path
    folder = path.with_name(f"{path.stem}-r") if output is None else user_path(output)
    if folder.resolve().is_relative_to(results_folder(file, results).resolve()):
        raise InputError(f"Cannot write the R project in {folder}, which is for the results.")
    check_destination(f"{folder}/", study.input_paths())
    _refuse_edits(folder)
    native = execute(study, results, report=True, tell=tell)
    with atomic_folder(folder, _RUN) as draft, collect_notes():
        (draft / "data").mkdir()
        script, needed = _script(study, native, DataFolder(draft / "data"), all_tables)
        (draft / _RUN).write_bytes(script.encode())
        _copy_scripts(needed, draft / "R")
        (draft / "README.md").write_bytes(_readme(study, results).encode())
        files = [entry.relative_to(draft).as_posix() for entry in draft.rglob("*.*")]
        checksums = {name: fingerprint(draft / name) for name in sorted(files)}
        (draft / _CHECKSUMS).write_bytes(json.dumps(checksums).encode())
    return folder


def _refuse_edits(folder: Path) -> None:
    try:
        checksums = dict(json.loads((folder / _CHECKSUMS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return
    for name, checksum in checksums.items():
        if (folder / name).exists() and fingerprint(folder / name) != checksum:
            raise InputError(
                f"{folder / name} has been edited, and would be lost. Name another folder with -o."
            )


def _script(
    study: Study, results: Mapping[str, Result], data: DataFolder, all_tables: bool
) -> tuple[str, list[str]]:
    """run.R, and the scripts that it loads."""
    libraries: list[str] = []
    helpers, stages, calls, shared = ["project.R"], {}, [], ""
    for task in study.tasks:
        with in_study(task.name):
            call = Call(Inputs.gather(task, results), data)
            plain = None if all_tables else call.plain()
            calls.append(call.source(plain))
        if plain is None:
            stages[task.stage.r_function] = task.stage.r_script
            continue
        helpers += plain.scripts
        libraries += plain.libraries
        if plain.shared not in ("", shared):
            shared = plain.shared
            calls[-1] = f"{wrapped(shared)}\n{calls[-1]}"
    helpers = list(dict.fromkeys(helpers + ["chain.R"] * bool(stages)))
    loading = [
        *(f"library({name})" for name in dict.fromkeys(libraries)),
        wrapped(f'for (file in {literal(helpers)}) source(file.path("R", file))'),
        *(f"{name} <- load_stage({literal(script)})" for name, script in stages.items()),
    ]
    fields = {"title": _title(study), "loading": "\n".join(loading), "steps": "\n".join(calls)}
    return template(_RUN).decode().format(**fields), [*helpers, *stages.values()]


def _copy_scripts(names: Iterable[str], folder: Path) -> None:
    """These, and those that they source."""
    for name in names:
        if not (copy := folder / name).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(SCRIPTS / name, copy)
            _copy_scripts(_SOURCED.findall(copy.read_text("utf-8")), folder)


def _readme(study: Study, results: StrPath | None) -> str:
    packages = {package for task in study.tasks for package in task.r_packages()}
    install = f"install.packages({literal(sorted(packages))})" if packages else "# Base R only"
    return (
        template("project.md")
        .decode()
        .format(
            title=_title(study),
            file=study.file.path.name,
            version=version("pacebridge"),
            install=install,
            results=results_folder(study.file.path, results).name,
        )
    )


def _title(study: Study) -> str:
    """On one line of printable characters, so that it stays a comment."""
    title = "".join(letter if letter.isprintable() else " " for letter in study.file.title)
    simulated = study.file.heading.simulated or any(task.cohort.simulated for task in study.tasks)
    return title + " (simulated data)" * simulated
