"""Checks our tables against anyone's, such as the output of the user's own R pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError, PacebridgeError, name_some
from pacebridge.core.home import user_path
from pacebridge.core.options import Names, Options, Pairs
from pacebridge.io.outputs.results import MARKER
from pacebridge.parity.allowances import Allowances
from pacebridge.parity.differences import DIFFERS, NOT_CHECKED, Finding, verdict
from pacebridge.parity.matching import Match, match
from pacebridge.parity.rules import Rules
from pacebridge.parity.sides import SUMMARY, Side, open_side
from pacebridge.stages import find_stage

_WORST_SHOWN = 10
_EARLY_STOP = 1e-4


class _Settings(Options):
    table: str | None
    key: Names
    rename: Pairs
    tolerance: float | None = Field(ge=0)
    shared_rows: bool


class _Cell(NamedTuple):
    quantity: str
    row: str
    ours: object
    theirs: object
    times_tolerance: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found. It is true if the tables agree."""

    columns: pd.DataFrame
    """Each quantity's largest difference, its tolerance and its status."""
    worst: pd.DataFrame
    """The cells that are furthest beyond their tolerance."""
    notes: list[str]

    def __bool__(self) -> bool:
        return not self._count(DIFFERS)

    def _count(self, status: str) -> int:
        return int((self.columns["status"] == status).sum())

    def verdict(self) -> str:
        return verdict(self.columns, against="")

    def remarks(self) -> list[str]:
        """How the tables were matched, what one side lacks, and the worst cells."""
        uncompared = self.columns[self.columns["difference"].isna()]
        lines = [
            f"{name_some(rows['quantity'], 12)}: {reason}"
            for reason, rows in uncompared.groupby("reason", sort=False)
        ]
        failed = self.columns["difference"][self.columns["status"] == DIFFERS]
        if len(failed) and (failed < _EARLY_STOP).all():
            lines.append(
                "Every difference is under 1e-4, as when R stops iterating early. To find out, fit "
                "again with epsilon = 1e-14 in glm, eps = 1e-11 in coxph or reltol = 1e-14 in "
                "multinom. --tolerance 1e-4 accepts differences of this size."
            )
        worst = self.worst.drop(columns="times_tolerance").astype("str").to_string(index=False)
        return [*self.notes, *lines, *(["The worst rows:", worst] if len(self.worst) else [])]

    def insist(self, strict: bool = False) -> None:
        """Raise if a quantity differs or, when `strict`, if one was not checked."""
        if not self or (strict and self._count(NOT_CHECKED)):
            raise PacebridgeError(self.verdict())

    def __repr__(self) -> str:
        table = self.columns.drop(columns="reason").to_string(index=False, max_rows=40)
        return "\n".join([table, *self.remarks(), self.verdict()])


def compare(
    ours: object,
    theirs: object,
    *,
    table: str | None = None,
    key: str | Sequence[str] = (),
    rename: Mapping[str, str] | Sequence[str] = (),
    tolerance: float | None = None,
    shared_rows: bool = False,
) -> Comparison:
    """Compare two tables, two results, or a study's results with those of its R project.

    Each side is a file, a frame, a result or a folder, and an R file may hold fitted models. Rows
    are matched by `key`, which is found if not given, and columns by name, R's usual spellings
    included; `rename` maps others of theirs to ours. `tolerance` is relative. By default a saved
    result has its stage's own tolerances, any other table has 1e-6, and their rounding is allowed
    for. Rows on one side only are a difference, unless `shared_rows`. Columns, tables and models
    that were not compared are listed as not checked.

    Returns
    -------
    Comparison
        True if they agree. `columns` has each quantity's largest difference and status, and `worst`
        the cells that differ most.

    Examples
    --------
    >>> import pacebridge
    >>> import pandas as pd
    >>> ours = pd.DataFrame({"term": ["age", "sexmale"], "estimate": [0.08512, 0.41377]})
    >>> theirs = pd.DataFrame({"term": ["age", "sexmale"], "estimate": [0.085, 0.414]})
    >>> bool(pacebridge.compare(ours, theirs))
    True
    """
    given = {"table": table, "key": key, "rename": rename, "tolerance": tolerance}
    judge = _Judge(_Settings.parse(given | {"shared_rows": shared_rows}))
    steps = _steps(ours)
    if steps:
        judge.studies(steps, theirs)
    else:
        left, right = open_side(ours), open_side(theirs)
        judge.own_script = right.result is None
        judge.sides("", left, right)
    columns = pd.DataFrame(judge.findings, columns=Finding._fields)
    if not judge.compared and not (columns["status"] == DIFFERS).any():
        if judge.too_coarse:
            raise InputError(
                "Theirs is rounded so coarsely that a wrong result would fit it too. Save it with "
                "more digits, or save the fitted model with saveRDS()."
            )
        if judge.other_intervals:
            raise InputError(
                "Theirs has only intervals, and they are not ours: for a glm, R's are by profile "
                "likelihood and `fit`'s table has Wald's. Save the fitted model with saveRDS()."
            )
        raise InputError(
            "Nothing could be compared: the tables share no column with values in matching rows. "
            f"They have {name_some(columns['quantity'], 20)}. Pair two with --rename THEIRS=OURS."
        )
    worst = sorted(judge.cells, key=lambda cell: -cell.times_tolerance)[:_WORST_SHOWN]
    notes = list(dict.fromkeys(judge.notes))
    return Comparison(columns, pd.DataFrame(worst, columns=_Cell._fields), notes)


def _steps(source: object) -> dict[str, Path]:
    """A study's steps, if this is the folder of one."""
    if not isinstance(source, str | PathLike) or (user_path(source) / MARKER).exists():
        return {}
    folders = sorted(user_path(source).glob("steps/[!.]*/"))
    # A step that is gone leaves its folder behind if the user had put something in it.
    return {one.name: one for one in folders if (one / MARKER).exists() or any(one.glob("*.csv"))}


def _may_lack(table: str, ours: Side, theirs: Side) -> bool:
    """An earlier release's result, and a plain R call, have fewer tables beside the main one."""
    if ours.result is None or table == next(iter(ours.tables)):
        return False
    return theirs.result is not None or find_stage(ours.result.stage).plain_r is not None


@dataclass
class _Judge:
    settings: _Settings
    findings: list[Finding] = field(default_factory=list)
    cells: list[_Cell] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    compared: int = 0
    own_script: bool = False
    """Whether theirs is the user's own work, and not that of our engines."""
    too_coarse: bool = False
    other_intervals: bool = False

    def studies(self, ours: Mapping[str, Path], source: object) -> None:
        theirs = _steps(source)
        if not theirs:
            raise InputError(
                "The first folder holds a whole study, and the second does not. Name the R "
                f"project's results folder, or one step, such as {next(iter(ours.values()))}."
            )
        for name in dict.fromkeys([*ours, *theirs]):
            if name in ours and name in theirs:
                self.sides(f"{name}/", open_side(ours[name]), open_side(theirs[name]))
            else:
                self._one_sided(name, name in ours, "step")

    def sides(self, prefix: str, ours: Side, theirs: Side) -> None:
        wanted = self.settings.table
        if wanted and wanted not in ours.tables:
            raise InputError(f"There is no table {wanted!r}, only {name_some(ours.tables, 20)}.")
        if wanted and (found := theirs.further_called(wanted)):
            theirs = Side(found)
        names = [wanted] if wanted else [*ours.tables]
        namesakes = set(names) & set(theirs.tables)
        for name in theirs.unread:
            self._unchecked(prefix + name, "theirs is no model, data frame, matrix or vector.")
        if not namesakes or (len(theirs.tables) == 1 and not prefix):
            self._by_likeness(prefix, ours, names, theirs)
            return
        whole = bool(prefix) or len(names) > 1
        for name in dict.fromkeys([*names, *(() if wanted else theirs.tables)]):
            if name in namesakes:
                self._judge(prefix, name, self._match(ours, name, theirs, name), ours)
            elif whole and _may_lack(name, ours, theirs):
                side = "ours" if name in ours.tables else "theirs"
                self._unchecked(prefix + name, f"only {side} has such a table.")
            elif whole:
                self._one_sided(prefix + name, name in ours.tables, "table")
            else:
                self._unchecked(name, "no table of ours is like theirs of this name.")

    def _by_likeness(self, prefix: str, ours: Side, names: list[str], theirs: Side) -> None:
        """Each of their tables against our likeliest, and the rest of both sides by name."""
        found = self._likeliest(ours, sorted(set(names) & set(theirs.tables)) or names, theirs)
        models: dict[tuple[str, str | None], list[str]] = {}
        further: list[str] = []
        for other, (mine, pair) in found.items():
            # Beside a better match, a table with other rows is another model, and no mistake.
            is_ours = pair.fit[0] == 1 or (pair.fit[0] > 0 and (mine, pair.model) not in models)
            if models and not (pair.keys and is_ours):
                continue
            place = f"{prefix}{other}/" if models else prefix
            self._judge(place, mine, pair, ours)
            if other in theirs.further and not self.settings.table:
                further += self._further(place, ours.further.get(mine, ours), theirs.further[other])
            models[mine, pair.model] = [*models.get((mine, pair.model), []), other]
            if len(names) * len(theirs.tables) > 1:
                self.notes.append(f"Their {other!r} is compared with our table {mine!r}.")
        compared = {other for others in models.values() for other in others}
        for other in (other for other in theirs.tables if other not in compared):
            self._unchecked(prefix + other, "no table of ours is like theirs of this name.")
        judged = {table for table, _ in models}.union(further)
        for mine in (mine for mine in names if mine not in judged):
            self._unchecked(prefix + mine, "only ours has such a table.")
        spare = {
            (mine, model): None for mine, pair in found.values() for model in pair.other_models
        }
        for mine, model in (one for one in spare if one not in models):
            self._unchecked(f"{prefix}{mine} of {model}", "only ours has this model.")

    def _further(self, prefix: str, ours: Side, theirs: Side) -> list[str]:
        """Judges a saved model's other tables, and names those that we have too."""
        judged = []
        for name, table in theirs.tables.items():
            if name in ours.tables and {*table.columns} <= {*ours.tables[name].columns}:
                # --key and --rename are for the coefficients.
                self._judge(prefix, name, match(ours.tables[name], table, (), {}), ours)
                judged.append(name)
            else:
                self._unchecked(prefix + name, "only theirs has such a table.")
        return judged

    def _match(self, ours: Side, mine: str, theirs: Side, other: str) -> Match:
        settings = self.settings
        return match(ours.tables[mine], theirs.tables[other], settings.key, settings.rename)

    def _likeliest(
        self, ours: Side, names: list[str], theirs: Side
    ) -> dict[str, tuple[str, Match]]:
        """For each of their tables, the best match first."""
        found, refusals = {}, []
        for pair in ((mine, other) for mine in names for other in theirs.tables):
            try:
                found[pair] = self._match(ours, pair[0], theirs, pair[1])
            except InputError as refusal:  # it lacks the key, but another table may have it
                refusals.append(refusal)
        if not found:
            raise refusals[0]
        best: dict[str, tuple[str, Match]] = {}
        for mine, other in sorted(found, key=lambda pair: found[pair].fit, reverse=True):
            best.setdefault(other, (mine, found[mine, other]))
        return best

    def _unchecked(self, quantity: str, reason: str) -> None:
        self.findings.append(Finding.uncompared(quantity, reason))

    def _one_sided(self, quantity: str, is_ours: bool, what: str, detail: str = "") -> None:
        excused = self.settings.shared_rows or what == "column" or quantity.endswith(SUMMARY)
        reason = f"only {'ours' if is_ours else 'theirs'} has {detail or f'such a {what}'}."
        status = NOT_CHECKED if excused else DIFFERS
        self.findings.append(Finding.uncompared(quantity, reason, status))

    def _judge(self, prefix: str, name: str, pair: Match, side: Side) -> None:
        if not prefix:
            self.notes += pair.notes
        self._lone_rows(f"{prefix}{name} rows", pair)
        ours, theirs = pair.aligned()
        tolerance = self.settings.tolerance
        rules = Rules.of(side.result, tolerance, self.own_script)
        shared = [
            one for one in ours.columns if one in theirs and one not in pair.keys and len(ours)
        ]
        if self.own_script:
            allowed = Allowances(name, ours, theirs, rules, rounding=tolerance is None)
            judged, theirs = allowed.judge(shared), allowed.theirs
            self.notes += allowed.notes
            self.too_coarse |= allowed.too_coarse
            self.other_intervals |= allowed.other_intervals
        else:
            judged = {one: rules.judge(f"{name}.{one}", one, ours, theirs) for one in shared}
        for column in dict.fromkeys([*ours, *theirs]):
            quantity = f"{prefix}{name}.{column}"
            if column not in ours or column not in theirs:
                self._one_sided(quantity, column in ours, "column")
            elif rules.carried and column.startswith("checksum"):
                self._unchecked(quantity, "a checksum of weights changes with their last digit.")
            elif column in judged:
                excess, finding = judged[column]
                finding = finding._replace(quantity=quantity)
                self._record(finding, ours[column], theirs[column], excess)

    def _lone_rows(self, quantity: str, pair: Match) -> None:
        ours = pair.our_labels[pair.partners < 0]
        theirs = pair.their_labels.drop(pair.partners[pair.partners >= 0])
        for labels in (ours, theirs):
            if len(labels):
                named = f" ({name_some(labels)})" if pair.keys else ""
                detail = f"{len(labels):,} of the rows{named}"
                self._one_sided(quantity, labels is ours, "row", detail)

    def _record(self, finding: Finding, ours: pd.Series, theirs: pd.Series, excess: Floats) -> None:
        self.findings.append(finding)
        if finding.status == NOT_CHECKED:
            return
        self.compared += int((ours.notna().to_numpy() & theirs.notna().to_numpy()).sum())
        self.cells += [
            _Cell(finding.quantity, ours.index[row], ours.iloc[row], theirs.iloc[row], excess[row])
            for row in np.argsort(-excess, kind="stable")[:_WORST_SHOWN]
            if excess[row] > 1
        ]
