"""Runs a study's tasks in order, and keeps the results whose inputs have not changed."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from pacebridge.clocks.catalogue import load_clocks
from pacebridge.core.errors import InputError, in_study
from pacebridge.core.home import user_path
from pacebridge.core.options import StageOptions
from pacebridge.core.parallel import Parallel
from pacebridge.core.result import Result
from pacebridge.engines import run_stage
from pacebridge.io.outputs.atomic import StrPath
from pacebridge.io.outputs.checksums import fingerprint
from pacebridge.io.outputs.results import MARKER, discard, discard_report, load_result
from pacebridge.parity.differences import matches
from pacebridge.parity.verify import insist, verify_stage
from pacebridge.rbridge.calls import r_versions, require_packages
from pacebridge.study import saved_study as saved
from pacebridge.study.cohort_summary import describe_cohort
from pacebridge.study.preflight import Study, open_study
from pacebridge.study.task_inputs import Inputs

Tell = Callable[[str], None]
_LOCK = ".lock"


def quiet(line: str) -> None:
    """Tells nobody."""


def run_study(
    file: StrPath, output: StrPath | None = None, *, report: bool = True, tell: Tell = quiet
) -> dict[str, Result]:
    """Run a study file, write its results and its report, and return each step's result.

    `output` is by default NAME-results, beside NAME.toml. `tell` is given lines of progress.

    Returns
    -------
    dict of Result
        By the step's name, which is followed by its cohort and covariate set if it has several.

    Examples
    --------
    >>> import pacebridge
    >>> from pathlib import Path
    >>> pacebridge.simulate_biomarkers(300).people.to_csv("people.csv")  # simulated
    >>> _ = Path("study.toml").write_text('''
    ... cohorts.main = { table = "people.csv", age = "age" }
    ... steps.age-trend = { scores = "true_pace" }
    ... ''')
    >>> results = pacebridge.run_study("study.toml", report=False)
    >>> results["age-trend"].table[["score", "r"]].round(2)
           score     r
    0  true_pace  0.37
    """
    return execute(open_study(file), output, report=report, tell=tell)


def verify_study(
    file: StrPath,
    output: StrPath | None = None,
    *,
    strict: bool = False,
    report: bool = True,
    tell: Tell = quiet,
) -> pd.DataFrame:
    """Run each step in both engines, on the same inputs, and return the table of differences.

    Raises ParityError if they disagree. The results and the report are saved either way.

    Returns
    -------
    DataFrame
        A row for each step and quantity, with its largest difference, tolerance and `status`.

    Examples
    --------
    >>> import pacebridge
    >>> from pathlib import Path
    >>> pacebridge.simulate_biomarkers(300).people.to_csv("people.csv")  # simulated
    >>> _ = Path("study.toml").write_text('''
    ... cohorts.main = { table = "people.csv", age = "age" }
    ... steps.age-trend = { scores = "true_pace" }
    ... ''')
    >>> parity = pacebridge.verify_study("study.toml", report=False)  # needs R
    """
    study = open_study(file)
    execute(study, output, verify=True, report=report, tell=tell)
    parity = saved.load_study(results_folder(file, output)).parity
    assert parity is not None
    insist(parity, strict)
    return parity


def results_folder(file: StrPath, output: StrPath | None = None) -> Path:
    path = user_path(file)
    return path.with_name(f"{path.stem}-results") if output is None else user_path(output)


def execute(
    study: Study, output: StrPath | None, *, verify: bool = False, report: bool, tell: Tell
) -> dict[str, Result]:
    folder = results_folder(study.file.path, output)
    _check_folder(study, folder)
    _check_r(study, verify)
    results: dict[str, Result] = {}
    gathered = []
    with _turn(folder, tell):
        _check_folder(study, folder)
        if not (folder / saved.MANIFEST).exists():
            saved.write_record(_manifest(study, [], {}), folder / saved.MANIFEST)
        for number, task in enumerate(study.tasks, 1):
            with in_study(task.name):
                gathered.append(inputs := Inputs.gather(task, results))
                label = f"[{number}/{len(study.tasks)}] {task.name}"
                result = _result(inputs, folder / saved.STEPS / task.name, verify, label, tell)
            results[task.name] = saved.without_parity(result)
        _finish(_manifest(study, gathered, results), folder, verify)
        if report:
            tell(f"The report is {saved.current_report(folder)}")
    return results


def _finish(manifest: saved.Manifest, folder: Path, verified: bool) -> None:
    """From here on, the folder holds nothing of an earlier form of the study."""
    earlier = saved.read_record(saved.Manifest, folder / saved.MANIFEST)
    # As text, since the order of labels counts.
    if verified or manifest.model_dump_json() != earlier.model_dump_json():
        saved.discard_reports(folder)
        saved.write_record(manifest, folder / saved.MANIFEST)
    current = [folder / saved.STEPS / entry.name for entry in manifest.steps]
    for step in (folder / saved.STEPS).glob("[!.]*/"):
        if not any(map(step.samefile, current)):
            discard_report(step)
            discard(step, MARKER)


def _result(inputs: Inputs, folder: Path, verify: bool, label: str, tell: Tell) -> Result:
    task, options = inputs.task, inputs.options()
    key = _key(inputs, options)
    with suppress(InputError):  # absent or damaged
        if not verify and saved.key_of(kept := load_result(folder)) == key:
            tell(f"{label}: unchanged")
            return kept
    tell(label)
    run = verify_stage if verify else run_stage
    result = run(task.stage, options, task.engine)
    provenance = result.provenance | {"study": {"key": key, "carried": _carried(inputs)}}
    result = replace(result, notes=[*inputs.notes, *result.notes], provenance=provenance)
    result.save(folder)
    for text in result.notes:
        tell(f"    {text}")
    # As a later run will find it, so that the keys of the steps after it come out the same.
    return load_result(folder)


def _key(inputs: Inputs, options: StageOptions) -> str:
    settings = {
        name: value
        for name, value in options.settings().items()
        if name not in Parallel.model_fields
    }
    data = {name: getattr(options, name) for name in options.inputs()}
    for name, mark in options.inputs().items():
        if mark.kind == "clock":  # the same name can be given to new weights
            data[name] = load_clocks(data[name], inputs.task.reading())
    checksums = {name: fingerprint(source) for name, source in data.items()}
    task = inputs.task
    parts = [version("pacebridge"), task.stage.name, task.engine, settings, checksums, inputs.notes]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _carried(inputs: Inputs) -> float:
    """The widest tolerance of the earlier results in use, which R's own chain may carry on."""
    joined = {join.task: join.table for join in inputs.joins}
    limits = [0.0]
    for earlier in inputs.task.earlier():
        result = inputs.results[earlier.name]
        table = joined.get(earlier.name, next(iter(result.tables)))
        limits.append(result.provenance["study"]["carried"])
        limits += [
            tolerance.limit
            for tolerance in earlier.stage.tolerances_for(result)
            if any(matches(f"{table}.{column}", tolerance.quantity) for column in result[table])
        ]
    return max(limits)


def _manifest(
    study: Study, gathered: list[Inputs], results: Mapping[str, Result]
) -> saved.Manifest:
    heading = study.file.heading
    where = {one.task.name: one.rows.public_where() for one in gathered if one.rows}
    entries = [
        saved.Entry(
            name=task.name,
            key=str(saved.key_of(results[task.name])),
            cohort=task.cohort_name,
            covariates=task.covariates,
            beside=task.keys.beside,
            where=where.get(task.name, {}),
            simulated=heading.simulated or task.simulated,
        )
        for task in study.tasks
        if task.name in results
    ]
    return saved.Manifest(
        file=study.file.path.name,
        title=study.file.title,
        description=heading.description,
        cohorts=[
            describe_cohort(name, study.roles.get(name), gathered, results)
            for name in study.file.cohorts
            if results
        ],
        steps=entries,
        labels=heading.labels,
        findings=list(heading.findings),
    )


def _check_folder(study: Study, folder: Path) -> None:
    for path in study.input_paths():
        if path.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"Cannot write the results to {folder}: it holds the input {path.name}. "
                "Name another folder with -o, or copy that input out of it."
            )
    if (folder / saved.MANIFEST).exists():
        other = saved.read_record(saved.Manifest, folder / saved.MANIFEST).file
        if other != study.file.path.name:
            raise InputError(f"{folder} holds the results of {other}. Name another folder with -o.")
    elif folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise InputError(
            f"Cannot write to {folder}: it holds something other than this study's results. "
            "Name a new or empty folder with -o."
        )


def _check_r(study: Study, verify: bool) -> None:
    """Say that R or a package is missing now, and not after an hour of training."""
    if verify:
        r_versions(())
    for task in study.tasks:
        if task.engine == "r":
            require_packages(task.r_packages())


@contextmanager
def _turn(folder: Path, tell: Tell) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        tell(f"Waiting for another run into {folder} to finish.")
        held = lock.acquire()
    with held:
        yield
