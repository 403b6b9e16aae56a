"""Runs a stage in both engines, on the same raw data, and says whether they agree."""

from dataclasses import replace

import pandas as pd

from pacebridge.core.errors import PacebridgeError, RMissingError
from pacebridge.core.notes import Note
from pacebridge.core.options import StageOptions
from pacebridge.core.result import Result
from pacebridge.core.stage import AnyStage, Engine
from pacebridge.engines import Job
from pacebridge.parity.differences import DIFFERS, NOT_CHECKED, compare_results, verdict
from pacebridge.rbridge.calls import has_package, r_versions


class ParityError(PacebridgeError):
    """The two sides disagree. `parity` is the table of differences."""

    def __init__(self, parity: pd.DataFrame) -> None:
        super().__init__(verdict(parity))
        self.parity = parity


def verify_stage(stage: AnyStage, options: StageOptions, engine: Engine = "native") -> Result:
    """The result of `engine`, with the comparison as a further table, `parity`."""
    job = Job.read(stage, options)
    r_versions(())  # without R, say so before any long fit
    native = job.run_native()
    instead = (
        stage.cross_check(native, has_package) if stage.cross_check and engine != "r" else None
    )
    in_r = job.run_in_r(instead)
    unchecked = instead.unchecked if instead else ()
    tolerances = [*(instead.tolerances if instead else ()), *stage.tolerances_for(native)]
    parity = compare_results(native, in_r, tolerances, unchecked)
    r_side = {
        name: number
        for name, number in in_r.provenance["versions"].items()
        if name not in native.provenance["versions"]
    }
    checked_with = ", ".join(f"{name} {number}" for name, number in r_side.items())
    parity.insert(0, "stage", stage.name)
    parity["checked_with"] = checked_with
    parity["remark"] = instead.remark if instead else ""
    result = in_r if engine == "r" else native
    remarks = [Note.of("info", instead.remark)] if instead else []
    unseen = [note for note in in_r.notes if note not in result.notes]
    warnings = [note for note in unseen if note.kind == "warning"]
    return replace(
        result,
        tables=result.tables | {"parity": parity},
        notes=[*result.notes, *remarks, *warnings],
    )


def insist(parity: pd.DataFrame, strict: bool = False) -> None:
    """Raise if a quantity differs or, when `strict`, if one was not checked."""
    if (parity["status"] == DIFFERS).any():
        raise ParityError(parity)
    if strict and (parity["status"] == NOT_CHECKED).any():
        raise RMissingError(f"{verdict(parity)} --strict needs all of them checked; see the notes.")
