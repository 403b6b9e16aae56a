"""R's `svydesign`, as the argument `design` of a survey model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from pacebridge.core.arrays import Floats
from pacebridge.core.errors import InputError
from pacebridge.core.notes import note
from pacebridge.models.formula.arguments import bind
from pacebridge.models.formula.model_frame import ModelFrame
from pacebridge.models.formula.scope import Scope, check_expression
from pacebridge.models.formula.syntax import Call, Node, is_call
from pacebridge.models.formula.terms import Terms, terms_of
from pacebridge.models.model_call import data_conditions, subset_parts
from pacebridge.models.survival_frame import numbered
from pacebridge.numerics.design_variance import Sampling

Variables = tuple[Node, ...]


@dataclass(frozen=True)
class Sample:
    """The rows of a domain, each with its weight and its place in the whole sample."""

    scope: Scope
    weights: Floats
    sampling: Sampling

    def subset(self, condition: Node) -> "Sample":
        scope, rows = self.scope.subset(condition), self.scope.chosen(condition)
        return Sample(scope, self.weights[rows], self.sampling[rows])


@dataclass(frozen=True)
class SurveyDesign:
    """Each of its variables is given for one stage of sampling after another."""

    ids: Variables
    strata: Variables
    weights: Variables
    probs: Variables
    fpc: Variables
    nest: bool
    before: Variables
    """The conditions of `data = subset(...)`. Other rows are no part of the sample."""
    domain: Variables = ()
    """The conditions of `subset(design, ...)`."""

    @property
    def groups(self) -> Variables:
        return *self.ids, *self.strata

    @property
    def variables(self) -> Variables:
        return *self.groups, *self.weights, *self.probs, *self.fpc

    @property
    def expressions(self) -> Variables:
        return *self.variables, *self.before, *self.domain

    def sample(self, scope: Scope) -> Sample:
        for condition in self.before:
            scope = scope.subset(condition)
        for node in self.variables:
            if count := scope[node].missing.sum():
                raise InputError(
                    f"{node.text} is missing in {count:,} of the rows, and a design needs all its "
                    "values. If those rows were not sampled, give data = subset(d, "
                    f"!is.na({node.text}))."
                )
        frame = ModelFrame(scope, Terms(None, (), False, ()), {}, np.arange(len(scope)))
        stages = self._stages(frame)
        sampling = stages[-1]
        for stage in reversed(stages[:-1]):
            sampling = replace(stage, within=sampling)
        sample = Sample(scope, self._weights(frame, stages), sampling)
        for condition in self.domain:
            sample = sample.subset(condition)
        return sample

    def _stages(self, frame: ModelFrame) -> list[Sampling]:
        """Those that add to the variance: the first, and with an `fpc`, all."""
        stages = []
        for depth in range(max(len(self.ids), 1) if self.fpc else 1):
            above = (*self.strata[: depth + 1], *self.ids[:depth])
            unit = numbered(frame, *above, self.ids[depth]) if self.ids else frame.rows
            stages.append(Sampling.with_replacement(unit, numbered(frame, *above)))
        if len(frame) < 2 or not (count := stages[0].unit.max()):
            raise InputError("The design has fewer than two PSUs. Check `ids` and `data`.")
        if self.ids and not self.nest and numbered(frame, self.ids[0]).max() < count:
            raise InputError(
                f"A value of {self.ids[0].text} occurs in several strata. If each stratum numbers "
                "its own PSUs, as in NHANES, add nest = TRUE."
            )
        if len(self.strata) > max(len(self.ids), 1):
            note.caution(
                "As in R, the second variable of `strata` is for a second stage, and so on."
            )
        if not self.fpc:
            return stages
        sizes = np.array([frame.numbers(node, "fpc") for node in self.fpc])
        counted = (sizes > 1).any()
        for depth, (stage, size) in enumerate(zip(stages, sizes, strict=False)):
            first = np.unique(stage.stratum, return_index=True)[1][stage.stratum]
            if (size < (stage.sampled if counted else 0)).any() or (size != size[first]).any():
                raise InputError(
                    f"fpc = ~{self.fpc[depth].text} must give each stratum one number: how many "
                    "units its population has, or else what share of them was sampled."
                )
            stages[depth] = replace(stage, fraction=stage.sampled / size if counted else size)
        return stages

    def _weights(self, frame: ModelFrame, stages: Sequence[Sampling]) -> Floats:
        given = [frame.numbers(node, "The weights") for node in self.weights or self.probs]
        if not given and len(self.fpc) >= max(len(self.ids), 1):
            given = [stage.fraction for stage in stages]
        elif not given and self.fpc:
            raise InputError("Give the design `weights`, or an `fpc` for every stage.")
        elif not given:
            note.caution("The design has no weights, so every row counts equally.")
        product: Floats = np.prod([np.ones(len(frame)), *given], axis=0)
        if (product < 0).any() or not (self.weights or product.all()):
            raise InputError("No weight can be negative, and each probability is above zero.")
        return product if self.weights else 1 / product


def _variables(node: Node | None) -> Variables:
    """Of `~a + b`, or one such as `d$a`."""
    if node is None:
        return ()
    check_expression(node)
    return terms_of(node).variables if isinstance(node, Call) and node.function == "~" else (node,)


def _svydesign(
    ids: Node | None = None,
    probs: Node | None = None,
    strata: Node | None = None,
    *,
    id: Node | None = None,
    fpc: Node | None = None,
    data: Node | None = None,
    nest: bool = False,
    weights: Node | None = None,
) -> SurveyDesign:
    if (ids is None) == (id is None):
        raise InputError("svydesign() needs `ids`, once: ~psu, or ~1 if there are no clusters.")
    if weights and probs:
        raise InputError("svydesign() takes `weights` or `probs`, but not both.")
    units, by, w, p, sizes = map(_variables, (ids or id, strata, weights, probs, fpc))
    if len(sizes) > max(len(units), 1):
        raise InputError("In svydesign(), `fpc` has more stages than `ids`.")
    return SurveyDesign(units, by, w, p, sizes, nest, tuple(data_conditions(data)))


def _read(node: Node) -> SurveyDesign:
    if isinstance(node, Call) and node.function == "subset" and node.package in ("", "base"):
        inner, condition = subset_parts(node)
        return replace(design := _read(inner), domain=(*design.domain, condition))
    if isinstance(node, Call) and is_call(node, "svydesign") and node.package in ("", "survey"):
        return _svydesign(**bind(node, _svydesign))
    raise InputError(
        f"design = {node.text} is not supported. Write the design out in the call, as in "
        "svydesign(ids = ~psu, strata = ~stratum, weights = ~w, nest = TRUE), or a subset() of it."
    )


StatedDesign = Annotated[SurveyDesign, _read]
