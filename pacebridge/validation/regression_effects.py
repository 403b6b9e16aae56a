"""The regressions' estimates, as a report sets them side by side."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from pacebridge.core.labels import RESTRICTED, level_label
from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.figures.forest import forest
from pacebridge.figures.print_table import listed
from pacebridge.figures.style import Drawing


def ratios(measure: str, *remarks: str) -> Callable[[Result], Effects]:
    def effects(result: Result) -> Effects:
        table, options = result["estimates"], result.options
        residual = [f"Scores are residualised on {options['age']}."] if options["age"] else []
        shared = scale_notes(result) if options["standardise"] else []
        shared += condition_notes(result)
        baseline = "the baseline count" if options.get("baseline") else None
        return Effects.of(
            result,
            table,
            _contrasts(result) if "level" in table else outcomes(result, table),
            [table["estimate"].pipe(np.exp), table["ratio_low"], table["ratio_high"]],
            measure,
            f"per {'SD' if options['standardise'] else 'unit'} of the score",
            is_ratio=True,
            notes=[*model_notes(result, [baseline, options["age"]]), *residual, *shared, *remarks],
        )

    return effects


def scale_notes(result: Result) -> list[str]:
    """Whose SD it is."""
    sentences = {
        "SDs are those of the selected rows alone.": result.provenance.get(RESTRICTED),
        "The subgroups share one SD.": result.options.get("by"),
    }
    return [sentence for sentence, applies in sentences.items() if applies]


def condition_notes(result: Result) -> list[str]:
    sentence = "An estimate with a condition beside its name is not an overall effect."
    return [sentence] * any(result.table["condition"])


def outcomes(result: Result, table: pd.DataFrame) -> list[str]:
    return [outcome_name(result, one) for one in table["outcome"]]


def outcome_name(result: Result, outcome: object) -> str:
    """With the value that marks an event, if one was chosen."""
    value = result.provenance["options"].get("event_value")
    return f"{outcome} ({level_label(value, result, outcome)})" if value else str(outcome)


def event_notes(result: Result) -> list[str]:
    value = result.options.get("event_value")
    return [
        f"An event is a row where {name} is {level_label(value, result, name)}; all others are "
        "censored."
        for name in (result.options["event"] if value else ())
    ]


def _contrasts(result: Result) -> list[str]:
    return [
        f"{outcome}: {level_label(level, result, outcome)} vs {level_label(base, result, outcome)}"
        for outcome, level, base in result["estimates"][["outcome", "level", "reference"]].values
    ]


def interval_of(table: pd.DataFrame, middle: str = "estimate") -> list[pd.Series]:
    return [table[middle], table["conf_low"], table["conf_high"]]


def model_notes(result: Result, covariates: Iterable[str | None] = ()) -> list[str]:
    """A table's footnotes. `covariates` are those that the stage adds to `adjust`."""
    options = result.options
    by = options.get("by")
    terms = [
        one for one in dict.fromkeys([*covariates, *options["adjust"]]) if one not in (None, by)
    ]
    aliased = ", as far as they could be estimated" * ("aliased" in result.flags)
    sentences = {
        f"Adjusted for {listed(terms)}{aliased}." if terms else "Unadjusted.": True,
        f"Stratified by {listed(options.get('strata', []))}.": options.get("strata"),
        f"The offset is {options.get('offset')}.": options.get("offset"),
        f"Entry is delayed until {options.get('entry')}.": options.get("entry"),
        "Estimates and intervals are survey-weighted; counts are not.": options.get("weights"),
    }
    return [*(one for one, applies in sentences.items() if applies), *event_notes(result)]


def forest_of(effects: Callable[[Result], Effects | None], caption: str) -> Drawing:
    return Drawing(lambda result: forest(found) if (found := effects(result)) else None, caption)
