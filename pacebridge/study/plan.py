"""Turns a study file's steps into tasks: one for each cohort and covariate set."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from glob import glob
from itertools import product
from pathlib import Path
from typing import Any

from pacebridge.clocks.catalogue import is_name, load_clocks
from pacebridge.core.errors import InputError
from pacebridge.core.options import StageOptions, as_list
from pacebridge.core.stage import AnyStage, Engine
from pacebridge.io.outputs.checksums import fingerprint
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import Table, read_table
from pacebridge.stages import LISTINGS, find_stage
from pacebridge.study.mistakes import Mistakes, unknown
from pacebridge.study.study_file import ROLES, Cohort, StepKeys, StudyFile


@dataclass(frozen=True)
class Sheet:
    """A table's file, which is read once for all the steps that read it in the same way."""

    path: Path
    _tables: dict[str, Table] = field(default_factory=dict, compare=False)

    def read(self, reading: TableReading) -> Table:
        how = reading.model_dump_json(include=set(TableReading.model_fields))
        if how not in self._tables:
            checksum = fingerprint(self.path)
            self._tables[how] = read_table(self.path, reading)
            self._tables[how].checksum = checksum
        return self._tables[how]


@dataclass(frozen=True, eq=False)
class Task:
    """One run of a stage."""

    name: str
    """The step's name, then the cohort's and the covariate set's where it has several."""
    step: str
    stage: AnyStage
    keys: StepKeys
    engine: Engine
    cohort_name: str | None
    cohort: Cohort
    covariates: str | None
    cohort_sheet: Sheet | None
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, list[object]] = field(default_factory=dict)
    """Each is a Path, a Sheet, a clock's name, or an earlier Task, which stands for its result."""
    joins: list["Task"] = field(default_factory=list)
    inherited: set[str] = field(default_factory=set)
    """The settings that come from the cohort, and are not written in the step."""
    keyed_by: dict[str, str] = field(default_factory=dict)
    """The columns of the cohort's table that its result's `id` and `sample` came from."""

    @property
    def place(self) -> str:
        several = len(self.keys.cohort) > 1
        return f"[steps.{self.step}]" + (f" in {self.cohort_name}" if several else "")

    @property
    def has_betas(self) -> bool:
        return any(self.kind(name) == "betas" for name in self.inputs)

    @property
    def simulated(self) -> bool:
        return self.cohort.simulated or any(task.simulated for task in self.earlier())

    def kind(self, name: str) -> str:
        return str(self.stage.options.inputs()[name].kind)

    def sources(self) -> Iterator[object]:
        for sources in self.inputs.values():
            yield from sources

    def earlier(self) -> list["Task"]:
        """The tasks whose results this one uses."""
        return [source for source in self.sources() if isinstance(source, Task)] + self.joins

    def unwritten_age(self) -> str | None:
        """What the cohort's age does to this model, for a step that does not mention it."""
        for name, role in self.stage.options.roles().items():
            if name in self.inherited and role.effect:
                return f"Age comes from the cohort (`{name} = false` turns that off). {role.effect}"
        return None

    def has_own_sd(self) -> bool:
        """Whether it can give subgroups' effects per SD of a score."""
        takes_groups = self.with_role("score") and "by" in self.stage.options.model_fields
        return bool(takes_groups and self.settings.get("standardise", True))

    def with_role(self, kind: str) -> list[str]:
        return [name for name, role in self.stage.options.roles().items() if role.kind == kind]

    def columns(self, kind: str) -> list[str]:
        """The columns that its settings name in a role."""
        names = self.with_role(kind)
        return [str(one) for name in names for one in as_list(self.settings.get(name) or [])]

    def reading(self) -> TableReading:
        return TableReading.parse(
            {key: value for key, value in self.settings.items() if key in TableReading.model_fields}
        )

    def r_packages(self) -> tuple[str, ...]:
        return self.stage.r_packages_for(self.options(self.inputs))

    def sheet(self) -> Sheet | None:
        """The cohort's table, if it takes that. `where` and `join` act on it."""
        return next((self.cohort_sheet for one in self.sources() if one is self.cohort_sheet), None)

    def options(self, inputs: Mapping[str, list[object]]) -> StageOptions:
        """Its settings, with these data."""
        model: type[StageOptions] = self.stage.options
        data = {
            name: sources if model.inputs()[name].many or len(sources) != 1 else sources[0]
            for name, sources in inputs.items()
        }
        return model.parse(self.settings | data)


class Planner:
    """Collects the tasks in the file's order. Those with a mistake are also named in `flawed`."""

    def __init__(self, study: StudyFile, mistakes: Mistakes) -> None:
        self._study, self._mistakes = study, mistakes
        self.tasks: list[Task] = []
        self.flawed: set[str] = set()
        self.sheets: dict[str, Sheet] = {}
        """Each cohort's table."""
        self._betas: dict[str, list[object]] = {}
        self._own_sheets: dict[Path, Sheet] = {}
        for name, cohort in study.cohorts.items():
            self._find_files(name, cohort)
        for name, (keys, options) in study.steps.items():
            with mistakes.at(f"[steps.{name}]"):
                self._add_step(name, keys, options)

    def _find_files(self, name: str, cohort: Cohort) -> None:
        place = f"[cohorts.{name}]"
        if not cohort.table and not cohort.betas:
            self._mistakes.add(place, "A cohort needs a `table`, `betas` or both.")
        with self._mistakes.at(place):
            if cohort.table:
                self.sheets[name] = Sheet(self._paths(cohort.table, many=False)[0])
        for pattern in filter(None, cohort.betas):
            with self._mistakes.at(place):
                self._betas.setdefault(name, []).extend(self._paths(pattern, many=True))

    def _add_step(self, step: str, keys: StepKeys, options: Mapping[str, Any]) -> None:
        if (command := keys.stage or step) not in LISTINGS:
            advice = "" if keys.stage else " Name one with `stage`."
            raise InputError(f"{unknown('stage', command, LISTINGS)}{advice}")
        stage, study = find_stage(command), self._study
        if keys.covariate_sets and "adjust" not in stage.options.model_fields:
            self._mistakes.add(f"[steps.{step}]", f"`{command}` takes no `covariate_sets`.")
        cohorts = self._known(step, "cohort", keys.cohort, study.cohorts)
        if not keys.cohort and len(study.cohorts) == 1:
            cohorts = [*study.cohorts]
        sets = self._known(step, "covariate set", keys.covariate_sets, study.heading.covariate_sets)
        for cohort, covariates in product(cohorts, sets):
            parts = [cohort if len(cohorts) > 1 else None, covariates if len(sets) > 1 else None]
            task = Task(
                ".".join([step, *filter(None, parts)]),
                step,
                stage,
                keys,
                keys.engine or study.heading.engine,
                cohort,
                study.cohorts[cohort] if cohort else Cohort(),
                covariates,
                self.sheets.get(cohort or ""),
            )
            before = len(self._mistakes)
            self._fill(task, options)
            if len(self._mistakes) > before or not all(task.inputs.values()):
                self.flawed.add(task.name)
            self.tasks.append(task)

    def _known(
        self, step: str, kind: str, names: tuple[str, ...], known: Mapping[str, object]
    ) -> list[str | None]:
        """Those that exist; None stands for none."""
        for name in names:
            if name not in known:
                self._mistakes.add(f"[steps.{step}]", str(unknown(kind, name, known)))
        return [name for name in dict.fromkeys(names) if name in known] or [None]

    def _fill(self, task: Task, options: Mapping[str, Any]) -> None:
        fields, marks = task.stage.options.model_fields, task.stage.options.inputs()
        roles = task.stage.options.roles()
        for name, value in options.items():
            kind = roles[name].kind if name in roles else name
            if name in marks:
                task.inputs[name] = self._sources(task, name, value)
            elif value is not False or kind not in ROLES:  # false turns the cohort's column off
                task.settings[f"{name}_" if f"{name}_" in fields else name] = value
        if self._study.heading.as_published:
            task.settings.setdefault("as_published", True)
        self._take_from_cohort(task, options)
        self._trace_keys(task)
        if task.covariates and "adjust" in fields:
            own = task.settings.get("adjust", [])
            terms = self._terms(task.covariates)
            task.settings["adjust"] = [*terms, *(own if isinstance(own, list) else [own])]
        for name in dict.fromkeys(task.keys.join):
            with self._mistakes.at(task.place):
                task.joins.append(self._earlier(name.removeprefix("@"), task, joining=True))
        with self._mistakes.at(task.place):
            task.options(task.inputs)

    def _take_from_cohort(self, task: Task, options: Mapping[str, Any]) -> None:
        declared, cohort = task.stage.options, task.cohort
        fields = declared.model_fields
        kinds = {name: mark.kind for name, mark in declared.inputs().items() if name not in options}
        takers = [name for name, kind in kinds.items() if kind == "sheet"]
        # An optional sheet is there for its scores or else its ages, if the stage takes any.
        uses = [options.get(name) for name in task.with_role("score")] or [
            options.get(name, cohort.age) for name in task.with_role("age")
        ]
        sheet = [name for name in takers if fields[name].is_required()] or (
            takers if cohort.table and any(uses or [True]) else []
        )
        wanted = dict.fromkeys(sheet, "table") | {n: k for n, k in kinds.items() if k == "betas"}
        for name, kind in wanted.items():
            tables: list[object] = [task.cohort_sheet] if task.cohort_sheet else []
            task.inputs[name] = (
                tables if kind == "table" else self._betas.get(task.cohort_name or "", [])
            )
            if not getattr(cohort, kind) and (task.cohort_name or not task.keys.cohort):
                advice = f"Give the cohort `{kind}`" if task.cohort_name else "Name a `cohort`"
                self._mistakes.add(task.place, f"{advice}, or give this step `{name}`.")
        if (task.keys.join or task.keys.where) and not sheet:
            self._mistakes.add(
                task.place, "`join` and `where` act on the cohort's table, which this step lacks."
            )
        known = cohort.columns() if sheet else {}
        columns = {
            name: known[role.kind] for name, role in declared.roles().items() if role.kind in known
        }
        for name, value in (cohort.reading() | columns).items():
            if wanted and name in fields and name not in options:
                task.settings[name] = value
                task.inherited.add(name)

    def _trace_keys(self, task: Task) -> None:
        """A step may name another `id` than its cohort's, and a join must then use that one."""
        if task.sheet():
            task.keyed_by.update({k: one for k in ("id", "sample") for one in task.columns(k)})
        for earlier in self.tasks:
            if earlier in task.sources() and earlier.cohort_name == task.cohort_name:
                task.keyed_by.update(earlier.keyed_by | task.keyed_by)

    def _terms(self, covariates: str) -> list[str]:
        """`@name` brings in a set that is defined above."""
        sets = self._study.heading.covariate_sets
        above = list(sets)[: list(sets).index(covariates)]
        terms = []
        for term in sets[covariates]:
            if not term.startswith("@"):
                terms.append(term)
            elif term[1:] in above:
                terms += self._terms(term[1:])
            else:
                mistake = unknown("earlier covariate set", term[1:], above)
                self._mistakes.add(f"[covariate_sets] {covariates}", str(mistake))
        return terms

    def _sources(self, task: Task, name: str, value: object) -> list[object]:
        mark = task.stage.options.inputs()[name]
        sources: list[object] = []
        for item in value if isinstance(value, list) and value and mark.many else [value]:
            with self._mistakes.at(task.place):
                if not isinstance(item, str) or not item:
                    raise InputError(f'`{name}` names a "file" or a "@step", not {item!r}.')
                if item.startswith("@"):
                    sources.append(self._earlier(item[1:], task))
                elif item in mark.names:
                    sources.append(item)
                elif mark.kind == "clock":
                    sources.append(self._clock(item))
                elif mark.kind == "sheet":
                    [path] = self._paths(item, many=False)
                    sources.append(self._own_sheets.setdefault(path, Sheet(path)))
                else:
                    sources += self._paths(item, mark.many)
        return sources

    def _paths(self, name: str, many: bool) -> list[Path]:
        path = self._study.locate(name)
        if os.path.exists(path):  # noqa: PTH110 - unlike Path's, it takes any text
            return [path]
        folder = self._study.path.parent
        pattern = name.replace("\\", "/")
        if many and (found := sorted(glob(pattern, root_dir=folder))):  # noqa: PTH207
            return [self._study.locate(one) for one in found]
        if re.search("[\b\t\n\f\r]", name):
            raise InputError(
                f'There is no file {name!r}. In "double quotes" a backslash and the next letter '
                "are one special character. Part the folders with /."
            )
        step = f' For the result of that step, write "@{name}".' * (name in self._study.steps)
        raise InputError(f"There is no file {path}. Paths start from the study file.{step}")

    def _clock(self, name: str) -> object:
        path = self._study.locate(name)
        is_file = any(map(os.path.exists, [str(path), str(path).rpartition(":")[0]]))
        named = is_name(name)
        if not (is_file or named) and (Path(name).suffix or name in self._study.steps):
            self._paths(name, many=False)
        if not is_file or named:
            # Also for a misspelt name, which the catalogue can correct.
            load_clocks(name if named or not os.path.exists(name) else path)  # noqa: PTH110
            return name
        return path

    def _earlier(self, name: str, task: Task, joining: bool = False) -> Task:
        """`step` is its task in the same cohort or its only one; `step.cohort` chooses."""
        step, _, cohort = name.partition(".")
        steps = list(self._study.steps)
        if step not in steps:
            raise unknown("step", step, steps)
        if steps.index(step) >= steps.index(task.step):
            raise InputError(f"Step {step!r} must come before this one. Move it up.")
        tasks = [one for one in self.tasks if one.step == step]
        if not tasks:
            raise InputError(f"This needs step {step!r}, which has a mistake.")
        chosen = [one for one in tasks if one.cohort_name in (cohort or task.cohort_name, None)]
        # Unrelated cohorts can share IDs such as 1, 2, 3, so a join never crosses by default.
        if not (chosen or cohort or joining):
            chosen = tasks
        if len(chosen) != 1:
            names = " or ".join(dict.fromkeys(f'"{step}.{one.cohort_name}"' for one in tasks))
            raise InputError(
                f"Step {step!r} has no single result for cohort {cohort or task.cohort_name!r}. "
                f"To use another cohort's, write {names}."
            )
        if joining and not chosen[0].stage.joined:
            stage = chosen[0].stage.name
            raise InputError(
                f"A result of `{stage}` has no row for each sample or person to `join`."
            )
        return chosen[0]
