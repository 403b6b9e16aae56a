"""Runs a stage, natively or in R, and records how."""

import platform
from collections.abc import Mapping
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import dataclass, fields
from functools import cache
from importlib import metadata
from typing import Any, get_args

import numpy as np
import pandas as pd
import scipy

from pacebridge.core.background import in_background
from pacebridge.core.errors import IN_STUDY, InputError
from pacebridge.core.notes import Note, collect_notes
from pacebridge.core.options import StageOptions
from pacebridge.core.parallel import limited_by
from pacebridge.core.progress import progress
from pacebridge.core.result import Result, Scalar
from pacebridge.core.stage import AnyStage, CrossCheck, Engine, Output
from pacebridge.io.outputs.checksums import fingerprint, fingerprint_of_read
from pacebridge.io.tables.table import Table, checking_missing_values

version = cache(metadata.version)


@dataclass(frozen=True)
class Job:
    """A stage with its inputs read, ready for either engine."""

    stage: AnyStage
    options: StageOptions
    data: Any
    notes: list[Note]
    checksums: Future[dict[str, object]]

    @classmethod
    def read(cls, stage: AnyStage, options: StageOptions, *, hashed: bool = True) -> "Job":
        """Inputs need not be `hashed` for a result whose provenance nobody will see."""
        # A study has checked these against all its tables.
        declared = () if IN_STUDY.get() else getattr(options, "missing_value", ())
        with (
            collect_notes() as notes,
            checking_missing_values(declared) as opened,
            limited_by(options),
        ):
            data = stage.read(options)
        excerpts = stage.excerpts(data)
        given = {name: excerpts.get(name) or getattr(options, name) for name in options.inputs()}
        sources = {name: one for name, one in given.items() if hashed and one is not None}
        return cls(stage, options, data, notes, _start_checksums(sources, options, opened))

    def run_native(self, *, last_use: bool = False) -> Result:
        """After its `last_use`, the job's data may be spoiled."""
        data = deepcopy(self.data) if self.stage.overwrites_data and not last_use else self.data
        with collect_notes() as notes, limited_by(self.options):
            output = self.stage.native(data, self.options)
        versions = {library.__name__: library.__version__ for library in (np, scipy, pd)}
        return self._result("native", output, notes, versions)

    def run_in_r(self, instead: CrossCheck | None = None) -> Result:
        from pacebridge.rbridge.calls import call_r, require_packages

        stage = self.stage
        with collect_notes() as notes, progress(f"{stage.name} in R"):
            packages = instead.r_packages if instead else stage.r_packages_for(self.options)
            versions = require_packages(packages)
            arguments = self.r_arguments() | dict(instead.arguments if instead else {})
            reply = call_r(stage.r_script, stage.r_function, arguments)
        summary = {name: _first(value) for name, value in (reply.get("summary") or {}).items()}
        return self._result("r", Output(reply["tables"], summary), notes, versions)

    def r_arguments(self) -> dict[str, object]:
        """The R function's arguments. Data replace a setting of the same name."""
        settings = self.options.settings_for_r()
        if isinstance(self.data, pd.DataFrame):
            return {"": self.data} | settings
        if self.stage.r_data:
            return self.stage.r_data(self.data) | settings
        data = {field.name: getattr(self.data, field.name) for field in fields(self.data)}
        return data | {name: value for name, value in settings.items() if name not in data}

    def _result(
        self, engine: Engine, output: Output, notes: list[Note], versions: Mapping[str, str | None]
    ) -> Result:
        settings = self.options.settings()
        provenance = {
            "engine": engine,
            "versions": {
                "pacebridge": version("pacebridge"),
                "python": platform.python_version(),
                **versions,
            },
            "options": settings,
            "seed": settings.get("seed"),
            "inputs": self.checksums.result(),
            "diagnostics": output.diagnostics,
        }
        tables = (
            output.tables
            if output.live
            else {name: _plain(one) for name, one in output.tables.items()}
        )
        summary = {name: _scalar(value) for name, value in output.summary.items()}
        all_notes = list(dict.fromkeys([*self.notes, *notes]))
        return self.stage.result(
            self.stage.name, tables, summary, all_notes, provenance, output.live
        )


def run_stage(
    stage: AnyStage, options: StageOptions, engine: Engine = "native", *, hashed: bool = True
) -> Result:
    if engine not in get_args(Engine):
        raise InputError(f"The engine is 'native' or 'r', not {engine!r}.")
    job = Job.read(stage, options, hashed=hashed)
    return job.run_native(last_use=True) if engine == "native" else job.run_in_r()


def _start_checksums(
    sources: Mapping[str, object], options: StageOptions, opened: list[tuple[object, Table]]
) -> Future[dict[str, object]]:
    """Beside the work, since hashing a large matrix takes about as long as scoring it."""
    sheets: dict[str, object] = {
        name: fingerprint_of_read(one, tables)
        for name, one in sources.items()
        if options.inputs()[name].kind == "sheet"
        and isinstance(one, pd.DataFrame)
        and (tables := [table for source, table in opened if source is one])
    }
    if len(sheets) < len(sources):
        return in_background(
            lambda: {name: sheets.get(name) or fingerprint(one) for name, one in sources.items()}
        )
    checksums: Future[dict[str, object]] = Future()
    checksums.set_result(sheets)
    return checksums


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """Labels as text and rows numbered from zero, whichever engine made the table."""
    if any(isinstance(kind, pd.CategoricalDtype) for kind in table.dtypes.tolist()):
        table = table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))
    index = table.index
    numbered = isinstance(index, pd.RangeIndex) and (index.start, index.step) == (0, 1)
    return table if numbered else table.reset_index(drop=True)


def _first(vector: pd.Series | None) -> Any:
    return None if vector is None else vector.item()


def _scalar(value: Scalar | np.generic) -> Scalar:
    plain: Scalar = value.item() if isinstance(value, np.generic) else value
    return None if pd.isna(plain) else plain
