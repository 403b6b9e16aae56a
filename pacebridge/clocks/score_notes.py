"""What makes scores less than they seem, and why a clock gives none."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pacebridge.clocks.imputation import SOURCES
from pacebridge.clocks.score_tables import Scores
from pacebridge.clocks.statuses import WORDS, Status
from pacebridge.core.arrays import Bools
from pacebridge.core.counts import agreed, counted
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import Kind, add_note, note
from pacebridge.core.result import Result

_THIN_BACKGROUND = 0.8
_NOTABLY_FILLED, _FEWEST_OF_A_GROUP = 0.95, 3
_ONE_BY_ONE = 3
"""More remarks of a kind than this become one."""


def _way_out(status: Status, fill_given: bool) -> str:
    unfiltered = (
        "Give the unfiltered matrix; `pacebridge clocks probes` lists what the clock reads."
    )
    lower = f"If your array lacks the probes, lower {opt('min_coverage')}."
    fill = f"Give reference betas with {opt('fill')}: blood, or a table of your own."
    fuller = f"The reference that {opt('fill')} gave lacks it too. Give a table that has it."
    return {
        Status.FEW_SCORING_IN_DATA: f"{unfiltered} {lower}",
        Status.FEW_BACKGROUND_IN_DATA: f"Normalisation needs the background. {unfiltered} {lower}",
        Status.FEW_BACKGROUND: f"Check the missing betas, or lower {opt('min_coverage')}.",
        Status.FEW_SCORING: f"Check the probe IDs and the missing betas. {unfiltered} {lower}",
        Status.NO_FILL: fuller if fill_given else fill,
        Status.NO_COVARIATES: f"Give one with {opt('samples')}, and name its columns with "
        f"{opt('age')} and {opt('sex')}.",
        Status.NOT_CALIBRATED: "That takes a low and a high peak of betas, and most of the gold "
        "standard's probes. Give the unfiltered matrix.",
        Status.UNLIKE_METHYLATION: "Check that the file holds betas, under the right probe IDs, "
        "and the samples' bisulfite conversion.",
        Status.PART_OF_ARRAY: "Give the whole array, and not a choice of its probes.",
        Status.HEAVILY_FILLED: f"Give the unfiltered matrix or, to accept them, a "
        f"{opt('min_coverage')} under their weight_coverage.",
        Status.IMPLAUSIBLE: "Check the tissue, and the samples' quality.",
    }[status]


class _Remarks:
    """Gathers what is said of several clocks, to say it once."""

    def __init__(self) -> None:
        self._said: dict[tuple[Kind, str], dict[tuple[int, int], list[str]]] = {}

    def add(self, kind: Kind, clock: str, which: Bools, text: str) -> None:
        """`text` is in the form that `counted` takes."""
        if which.any():
            share = int(which.sum()), len(which)
            self._said.setdefault((kind, text), {}).setdefault(share, []).append(clock)

    def say(self) -> None:
        for (kind, text), shares in self._said.items():
            named = [(", ".join(clocks), share) for share, clocks in shares.items()]
            if len(named) > _ONE_BY_ONE:
                listed = "; ".join(f"{clocks}: {n:,} of {total:,}" for clocks, (n, total) in named)
                add_note(kind, f"Some {agreed(2, text)} ({listed}.)")
            else:
                for clocks, (n, total) in named:
                    add_note(kind, f"{clocks}: {counted(n, text, of=total)}")


def remark(
    clocks: Iterable[Scores], supplied: "pd.Series[float] | None", as_published: bool
) -> None:
    remarks = _Remarks()
    for scores in clocks:
        clock, required = scores.clock, scores.scored.requirements
        for status in map(Status, np.unique(scores.status[scores.status != Status.OK]).tolist()):
            kept = status >= Status.UNLIKE_METHYLATION
            text = f"sample(s) has/have {'a doubtful' if kept else 'no'} score: {WORDS[status]}."
            if kept and status != Status.IMPLAUSIBLE and not as_published:
                text += " It/They is/are left out of by_sample and the residuals."
            text += f" {_way_out(status, supplied is not None)}" * (status >= Status.NO_FILL)
            remarks.add("caution" if kept else "dropped", clock.name, scores.status == status, text)
        if required.panel.suffixed and clock.rules.suffixed_threshold:
            note.info(
                f"{clock.name}: EPICv2 or MSA probe IDs; the threshold is {required.threshold:.0%}."
            )
        if clock.rules.as_published and not clock.normalises:
            note.info(
                f"{clock.name}: scored on raw betas, as it was trained. {opt('as_published')} "
                "normalises them."
            )
        if scores.scored.survey.passed.any():
            _on_scoring_probes(scores, remarks)
            _on_uneven_filling(scores, remarks)
            if supplied is not None and clock.blood_fill:
                _on_unsupplied(scores, supplied, remarks)
        if clock.normalises:
            thin = scores.scored.survey.background_coverage < _THIN_BACKGROUND
            text = "sample(s) was/were normalised on under 80% of the background."
            remarks.add("caution", clock.name, thin & ~np.isnan(scores.values), text)
    remarks.say()


def remark_on_filling(probes: pd.DataFrame) -> None:
    """Once for all the clocks, from the table `probes`."""
    if ((probes["missing"] > 0) & ~probes["fill_source"].isin(["none", "left out"])).any():
        note.changed("Missing betas were filled in. The table `probes` says where, and with what.")


def _on_scoring_probes(scores: Scores, remarks: _Remarks) -> None:
    clock, scored, scoring = scores.clock, scores.scored, scores.scored.requirements.scoring
    fills = scored.fills[scored.impute]
    absent = scores.missing[scoring] == scored.survey.passed.sum()
    text = (
        "scoring probe(s) is/are absent, or blank in every sample. The cause may be another array, "
        "or a filtered or cut file. Filled probes can shift the scores."
    )
    remarks.add("changed", clock.name, absent, text)
    if fills.replaced[scoring].any():
        treatment = "The published rules replace it/them in every sample; see imputation_shift."
    elif clock.normalises and scored.impute == "cohort":
        treatment = (
            f"Only the missing betas were filled; {opt('as_published')} replaces it/them in every "
            "sample."
        )
    else:
        treatment = "The table `probes` has its/their fill value(s)."
    text = f"scoring probe(s) is/are missing in many samples. {treatment}"
    remarks.add("changed", clock.name, fills.sparse[scoring] & ~absent, text)


def _on_uneven_filling(scores: Scores, remarks: _Remarks) -> None:
    """As where files of two arrays are scored together."""
    ok = scores.status == Status.OK
    filled = ok & (scores.scored.survey.weight_coverage < _NOTABLY_FILLED)
    if _FEWEST_OF_A_GROUP <= filled.sum() < ok.sum():
        text = (
            "samples had over 5% of the weight filled, and the others less. If they are from "
            "another array or batch, adjust for that."
        )
        remarks.add("caution", scores.clock.name, filled, text)


def _on_unsupplied(scores: Scores, supplied: "pd.Series[float]", remarks: _Remarks) -> None:
    scored, scoring = scores.scored, scores.scored.requirements.scoring
    by_blood = (SOURCES[scored.fills[scored.impute].sources] == "clock reference") & (
        scores.missing > 0
    )
    lacking = by_blood[scoring] & ~scores.clock.weights.index.isin(supplied.index)
    text = f"scoring probe(s) took blood medians, since {opt('fill')} has no value for it/them."
    remarks.add("caution", scores.clock.name, lacking, text)


def doubts(result: Result) -> list[str]:
    """What a later step should know of the scores that it joins."""
    scores = result["scores"].dropna(subset="score").query("status != 'ok'")
    wide = result["by_sample"].set_index("sample")
    said = []
    for status, rows in scores.groupby("status", sort=False):
        first = rows.iloc[0]
        fate = "left out" if pd.isna(wide.loc[first["sample"], first["clock"]]) else "kept"
        said.append(
            f"scores of {counted(rows['sample'].nunique(), 'sample(s)')}, by "
            f"{name_some(rows['clock'].unique())}, are doubtful and were {fate}: {status}."
        )
    return said


def refuse_if_none_scored(origin: str, clocks: Sequence[Scores], fill_given: bool) -> None:
    failures = [(one, one.failure) for one in clocks if one.failure is not None]
    if len(failures) == len(clocks):
        reasons = " ".join(_explain(*failure, fill_given) for failure in failures[:_ONE_BY_ONE])
        rest = [one.clock.name for one in clocks[_ONE_BY_ONE:]]
        others = f" Nor can {name_some(rest, 3)} score any." * bool(rest)
        raise InputError(f"{origin} has no sample that can be scored. {reasons}{others}")


def _explain(scores: Scores, status: Status, fill_given: bool) -> str:
    clock, scored = scores.clock, scores.scored
    facts = ""
    if status == Status.NO_FILL:
        unfilled = np.isnan(scored.fills[scored.impute].values) & (scores.missing > 0)
        facts = f" ({name_some(clock.probes[unfilled[scored.requirements.panel.places]], 3)})"
    elif status < Status.NO_FILL:
        background = f" and {scored.survey.background_coverage.max():.0%} of the background"
        facts = (
            f". At best a sample has {scored.survey.coverage.max():.0%} of the scoring probes"
            f"{background if clock.normalises else ''}; the threshold is "
            f"{scored.requirements.threshold:.0%}"
        )
    return f"{clock.name}: {WORDS[status]}{facts}. {_way_out(status, fill_given)}"
