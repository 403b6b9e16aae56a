"""Gathers the results of a step, which a report shows together, and chooses those to open with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

from pacebridge.core.labels import Labels
from pacebridge.core.result import Result
from pacebridge.report.contents import SavedStudy, Step
from pacebridge.report.drawing import figures_of
from pacebridge.report.labelling import labelled, restriction

_OPENING = 3


@dataclass(frozen=True, eq=False)
class Model:
    """One result. Its labels are empty where the whole section shares them."""

    step: Step
    position: int
    """In the study, from 1."""
    labels: Labels
    cohort: str
    variant: str
    """Its step, or its covariate set."""

    @cached_property
    def result(self) -> Result:
        return labelled(self.step.result, self.labels, bool(self.step.where))

    @property
    def restriction(self) -> list[str]:
        """A sentence, if the step has `where`."""
        return [restriction(self.step.where, self.labels)] if self.step.where else []

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.cohort, self.variant]))


@dataclass(frozen=True, eq=False)
class Section:
    name: str
    title: str
    models: Sequence[Model]

    @property
    def stage(self) -> str:
        return self.models[0].step.result.stage

    @property
    def simulated(self) -> bool:
        return any(model.step.simulated for model in self.models)

    @property
    def figures(self) -> ModuleType:
        return figures_of(self.stage)

    @property
    def is_comparable(self) -> bool:
        """Whether its models share a forest plot."""
        return any(name in self.figures.FIGURES for name in getattr(self.figures, "EFFECTS", {}))

    @property
    def leading(self) -> list[Model]:
        """Of each step in each cohort, the last covariate set, which is usually the fullest."""
        return list({(one.step.step, one.step.cohort): one for one in self.models}.values())

    @property
    def plainest(self) -> list[Model]:
        """Likewise the first."""
        first: dict[tuple[str, str | None], Model] = {}
        for one in self.models:
            first.setdefault((one.step.step, one.step.cohort), one)
        return list(first.values())


def sections_of(study: SavedStudy) -> list[Section]:
    members: dict[tuple[str, str], list[tuple[int, Step]]] = {}
    for position, step in enumerate(study.steps, 1):
        members.setdefault((step.beside or step.step, step.result.stage), []).append(
            (position, step)
        )
    return [_section(name, steps, study.labels) for (name, _), steps in members.items()]


def _section(name: str, steps: list[tuple[int, Step]], labels: Labels) -> Section:
    def label(step: Step, field: str, words: dict[str, str]) -> str:
        differs = len({getattr(one, field) for _, one in steps}) > 1
        return str(words.get(own, own)) if differs and (own := getattr(step, field)) else ""

    models = []
    for position, step in steps:
        variant = (
            label(step, "step", labels.steps),
            label(step, "covariates", labels.covariate_sets),
        )
        cohort = label(step, "cohort", labels.cohorts)
        models.append(Model(step, position, labels, cohort, ", ".join(filter(None, variant))))
    titles = dict.fromkeys(labels.steps.get(step.step, step.step) for _, step in steps)
    return Section(name, " and ".join(titles), models)


def opening(study: SavedStudy, sections: Sequence[Section]) -> list[Section]:
    """Those that the study names, or else its first regressions and then its last steps."""
    if study.findings:
        named = (
            section
            for name in study.findings
            for section in sections
            if any(model.step.step == name for model in section.models)
        )
        return list(dict.fromkeys(named))
    drawn = [one for one in sections if one.figures.FIGURES] or list(sections)
    ranked = [one for one in drawn if one.is_comparable] + drawn[::-1]
    return sorted(list(dict.fromkeys(ranked))[:_OPENING], key=sections.index)
