"""The regressions' estimates, as a report sets them side by side."""

from collections.abc import Callable

import numpy as np

from pacebridge.core.labels import level_label
from pacebridge.core.result import Result
from pacebridge.figures.effects import Effects
from pacebridge.figures.forest import forest
from pacebridge.figures.style import Drawing


def ratios(measure: str, *remarks: str) -> Callable[[Result], Effects]:
    def effects(result: Result) -> Effects:
        table, options = result["estimates"], result.options
        heading = table["outcome"]
        if "level" in table:
            heading = table.apply(
                lambda row: "{}: {} vs {}".format(
                    row["outcome"],
                    *(
                        level_label(row[one], result, row["outcome"])
                        for one in ("level", "reference")
                    ),
                ),
                axis="columns",
            )
        residual = [f"Scores are residualised on {options['age']}."] if options["age"] else []
        return Effects.of(
            result,
            table,
            heading,
            [table["estimate"].pipe(np.exp), table["ratio_low"], table["ratio_high"]],
            measure,
            f"per {'SD' if options['standardise'] else 'unit'} of the score",
            is_ratio=True,
            notes=[*residual, *design_notes(result), *remarks],
        )

    return effects


def design_notes(result: Result) -> list[str]:
    options, notes = result.options, []
    if options.get("weights"):
        design = options.get("psu") or options.get("survey_strata")
        notes += [
            f"Estimates are survey-weighted{', with design-based intervals' if design else ''}; "
            "counts are unweighted."
        ]
    if options.get("by"):
        notes += [f"Subgroups are by {options['by']}, and share one SD."]
    return notes


def forest_of(effects: Callable[[Result], Effects | None], caption: str) -> Drawing:
    return Drawing(lambda result: forest(found) if (found := effects(result)) else None, caption)
