"""The regression stages as an R user would write them, for `export-r`: a call with its formula.

Each gives None where a plain call would not give the stage's numbers, as with an aliased term.
The functions that make tables of the fits are in `r_scripts/plain/`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from pacebridge.core.r_source import PlainR, indented, literal
from pacebridge.core.result import Result
from pacebridge.models.formula.syntax import Call, Name, Node, is_call, is_syntactic, names_in, walk
from pacebridge.models.levels import as_labelled_factor, is_number
from pacebridge.models.stage_design import factor_column
from pacebridge.models.stage_terms import StageTerms, model_terms
from pacebridge.validation.clusters import RowOptions, id_column
from pacebridge.validation.exposures import ExposureOptions
from pacebridge.validation.subgroups import SubgroupOptions
from pacebridge.validation.survey_sample import SurveyOptions

if TYPE_CHECKING:
    from pacebridge.validation.age_trend import AgeTrendOptions
    from pacebridge.validation.associate import AssociateOptions
    from pacebridge.validation.cox import CoxOptions
    from pacebridge.validation.multinomial import MultinomialOptions
    from pacebridge.validation.poisson import PoissonOptions
    from pacebridge.validation.within import WithinOptions


class _NotPlain(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _NotPlain


def _column(name: str, table: str = "d") -> str:
    return f"{table}${Name(name).text}"


@dataclass
class _Script:
    """Loops over the scores and the subgroups. In formulas, the score is the column `z`."""

    table: pd.DataFrame
    options: SubgroupOptions
    result: Result
    setup: list[str] = field(default_factory=list)
    loops: list[list[str]] = field(default_factory=list)
    scripts: list[str] = field(default_factory=lambda: ["plain/effects.R"])
    libraries: list[str] = field(default_factory=list)
    z: str = "z"
    person: str | None = None
    """The column of IDs, if errors are clustered on it."""
    survey: SurveyOptions | None = None

    def __post_init__(self) -> None:
        table, options = self.table, self.options
        _require(not self.result.flags and self.result.table["p_value"].notna().all())
        while self.z in table:
            self.z += "z"
        if options.by:
            self.scripts.append("plain/interaction.R")
        if isinstance(options, RowOptions) and not options.independent_rows:
            name = id_column(table.columns, options)
            self.person = name if name and not table[name].dropna().is_unique else None
        if isinstance(options, SurveyOptions) and options.weights:
            self._take_design(options, options.weights)
        if self.person:
            _require(not options.by and table[self.person].notna().all())

    def _take_design(self, options: SurveyOptions, weights: str) -> None:
        _require(options.lonely_psu == "fail" and (options.psu or not self.person))
        self.survey, self.person, w = options, None, _column(weights)
        self.libraries.append("survey")
        placing = list(filter(None, [options.psu, options.survey_strata]))
        if self.table[placing].isna().any(axis=None):
            self.setup.append(f"d <- d[complete.cases(d[{literal(placing)}]), ]")
        if (unweighted := ~(self.table[weights] > 0)).any():
            self.setup += [
                f"{w}[is.na({w})] <- 0",
                f"d[{w} == 0, scores] <- NA # they are left out, but their PSUs stay in the design",
            ]
            blank = {score: self.table[score].mask(unweighted) for score in options.scores}
            self.table = self.table.assign(**blank)

    @property
    def data(self) -> str:
        return "rows" if self._is_subset else "design" if self.survey else "d"

    _is_subset: bool = False

    def terms(self, leading: Iterable[str | None], more: Iterable[str] = ()) -> StageTerms:
        terms = model_terms(self.table, leading, [*self.options.adjust, *more])
        _require(not set(terms.columns) & set(self.options.scores))
        if any(is_call(node, "ns", "bs") for node in walk(terms.formula())):
            self.libraries.append("splines")
        return terms

    def order_levels(self, terms: StageTerms, reported: Iterable[str]) -> None:
        """Of the factors that share a term with the `reported` columns: R's order is by locale."""
        for term in terms.terms.terms:
            if set(names_in(*term)) & set(reported):
                for column in filter(None, (factor_column(one, self.table) for one in term)):
                    self.factor(column)

    def factor(self, column: str) -> None:
        values, first = self.table[column], self.options.reference.get(column)
        if first is not None or not (values.dtype == "category" or is_number(values)):
            levels = literal(list(as_labelled_factor(values, first).categories))
            line = f"{_column(column)} <- factor({_column(column)}, {levels}, ordered = FALSE)"
            self.setup += [line] * (line not in self.setup)

    def choose_rows(self, terms: StageTerms, *needed: str | None) -> list[str]:
        """Before any term is computed, since a spline's knots depend on the rows."""
        bare = [node.name for node in terms.needed if isinstance(node, Name)]
        columns = list(dict.fromkeys([*bare, *filter(None, needed)]))
        conditions = [f"{_column(self.options.by)} %in% group"] if self.options.by else []
        if self.table[[*self.options.scores, *columns]].isna().any(axis=None):
            conditions.append(f"complete.cases(d[{literal([self.z, *columns])}])")
        if terms.lacking(self.table).any():
            calls = (node.text for node in terms.needed if not isinstance(node, Name))
            conditions += [f"!is.na(with(d, {call}))" for call in calls]
        self._is_subset = bool(conditions)
        whole = "design" if self.survey else "d"
        return [f"rows <- {whole}[{' & '.join(conditions)}, ]"] * self._is_subset

    def effect(self, coefficient: str, labels: str = "", *more: str, robust: bool = False) -> str:
        """The call that takes one row of `estimates` from `fit`."""
        arguments = ["fit", coefficient, "score", labels, "group" * bool(self.options.by), *more]
        if robust := not self.survey and (robust or bool(self.person)):
            self.scripts.append("plain/robust.R")
            arguments += [f"cluster = {_column(self.person, self.data)}"] if self.person else []
        return f"{'robust_' * robust}effect({', '.join(filter(None, arguments))})"

    def glm(self, formula: str, family: str, coefficient: str) -> tuple[list[str], str]:
        """The lines that fit it, and what a survey's test of interaction needs of the fit."""
        name = "svyglm" if self.survey else "glm" if family else "lm"
        arguments = [formula, f"{'design' if self.survey else 'data'} = {self.data}"]
        if family:
            arguments += [f"family = {'quasi' * bool(self.survey)}{family}", "epsilon = 1e-11"]
        also = ""
        if self.survey and self.options.by:
            arguments.append("influence = TRUE")
            influence = f'attr(fit, "influence")[, {coefficient}]'
            also = f"also = list(design = design, influence = {influence})"
        again = (
            "fit <- do.call(update, list(fit, start = coef(fit))) # glm's errors lag by one step"
        )
        return [f"fit <- {name}({', '.join(arguments)})", *[again] * bool(family)], also

    def loop(self, body: Sequence[str], *of_everyone: str) -> None:
        options, score = self.options, "d[[score]]"
        if isinstance(options, ExposureOptions):
            if options.age:
                score = f"resid(lm({score} ~ {_column(options.age)}, na.action = na.exclude))"
            score = f"c(scale({score}))" if options.standardise else score
        lines = [f"d${self.z} <- {score}", *of_everyone]
        if survey := self.survey:
            given = {"ids": survey.psu, "strata": survey.survey_strata, "weights": survey.weights}
            parts = [f"{key} = ~{Name(name).text}" for key, name in given.items() if name]
            listed = ", ".join(parts if survey.psu else ["ids = ~1", *parts])
            lines.append(f"design <- svydesign({listed}, nest = TRUE, data = d)")
        if options.by:
            groups = literal(list(self.result.table["group"].unique()))
            body = [f"each({groups}, function(group) {{", *indented(body), "})"]
        self.loops.append(["each(scores, function(score) {", *indented([*lines, *body]), "})"])

    def effects(self) -> list[str]:
        """The expression for the list of every loop's effects."""
        first, *others = self.loops
        loops = [[*one[:-1], one[-1] + ","] for one in self.loops[:-1]] + self.loops[-1:]
        return ["c(", *indented(line for one in loops for line in one), ")"] if others else first

    def plain(self, lines: Sequence[str]) -> PlainR:
        shared = f"scores <- {literal(self.options.scores)}"
        return PlainR([*self.setup, *lines], self.scripts, self.libraries, shared)

    def finish(self, function: str, *more: str) -> PlainR:
        return self.plain(_called(function, self.effects(), *more))


def _called(function: str, lines: Sequence[str], *more: str) -> list[str]:
    """With an expression of several lines as the first argument."""
    return [f"{function}({lines[0]}", *lines[1:-1], ", ".join([lines[-1], *more]) + ")"]


def _right(terms: StageTerms, *, before: Iterable[str] = (), after: Iterable[str] = ()) -> str:
    def bare(part: Node) -> Node:
        inner = part.arguments[0] if isinstance(part, Call) and part.function == "(" else part
        loose = isinstance(inner, Call) and not inner.keywords and inner.function not in "+*:"
        return part if loose else inner

    return " + ".join(dict.fromkeys([*before, *(bare(part).text for part in terms.parts), *after]))


def plain_regression(
    table: pd.DataFrame, options: SubgroupOptions, result: Result
) -> PlainR | None:
    options = options.within_groups()
    try:
        return _WRITERS[result.stage](_Script(table, options, result), options)
    except _NotPlain:
        return None


def _cox(script: _Script, options: "CoxOptions") -> PlainR:
    _require(not (script.person or options.cluster))
    table, terms = script.table, script.terms([options.age])
    script.scripts.append("plain/concordance.R")
    script.libraries += [] if script.survey else ["survival"]
    strata = f"strata({', '.join(Name(name).text for name in options.strata)})"
    right = _right(terms, before=[script.z], after=[strata] * bool(options.strata))
    for position, event in enumerate(options.event):
        times = [*filter(None, [options.entry]), options.time_of(position), event]
        _require(not (options.entry and (table[times[1]] - table[times[0]] < 1e-6).any()))
        if script.survey:
            _require(_has_every_level(script, [*terms.columns, *times, *options.strata], terms))
        body = script.choose_rows(terms, *times, *options.strata)
        formula = f"Surv({', '.join(Name(name).text for name in times)}) ~ {right}"
        arguments = f"{formula}, {script.data}{', x = TRUE' * bool(options.strata)}"
        body.append(f"fit <- {'svy' * bool(script.survey)}coxph({arguments})")
        also = f"without = update(fit, . ~ . - {script.z})"
        if script.survey and options.by:
            body.append(
                'dfbeta <- resid(fit, "score", weighted = TRUE) %*% as.matrix(fit$inv.info)'
            )
            also += ", design = design, influence = dfbeta[, 1]"
        outcome = f"outcome = {literal(event)}"
        script.loop([*body, script.effect(literal(script.z), outcome, f"also = list({also})")])
    if not options.scores[1:]:
        return script.finish("cox_tables", "compared = NULL")
    if (table[list(options.scores)].isna().nunique(axis="columns") == 1).all():
        return script.finish("cox_tables")
    _require(script.result["comparisons"]["p_value"].notna().all())
    first, *rest = script.effects()
    return script.plain(
        [
            f"fit_all <- function(d) {first}",
            *rest,
            "common <- d",
            "common[!complete.cases(d[scores]), scores] <- NA # to compare on the same rows",
            "cox_tables(fit_all(d), compared = fit_all(common))",
        ]
    )


def _has_every_level(script: _Script, columns: list[str], terms: StageTerms) -> bool:
    """svycoxph stops at a factor's level that has no rows."""
    table, by = script.table, script.options.by
    factors = [name for name in terms.columns if table[name].dtype == "category"]
    complete = table.dropna(subset=[*script.options.scores, *columns])
    return all(
        rows[name].nunique() == len(table[name].cat.categories)
        for _, rows in complete.groupby(by or (lambda _: 0))
        for name in factors
    )


def _poisson(script: _Script, options: "PoissonOptions") -> PlainR:
    _require(script.survey or script.person or not options.as_published)
    offset = options.offset_terms(script.table)
    known = [f"offset({label})" for label in offset.terms.labels]
    for position, outcome in enumerate(options.outcome):
        terms = script.terms([options.age, *options.baseline[position : position + 1]])
        rows = script.choose_rows(terms, outcome, *offset.columns)
        formula = f"{Name(outcome).text} ~ {_right(terms, before=[script.z], after=known)}"
        fit, also = script.glm(formula, "poisson", "2")
        effect = script.effect(
            literal(script.z), f"outcome = {literal(outcome)}", also, robust=True
        )
        script.loop([*rows, *fit, effect])
    return script.finish("effect_tables", '"rate_ratio"')


def _multinomial(script: _Script, options: "MultinomialOptions") -> PlainR:
    _require(not (script.survey or script.person))
    terms, z = script.terms([options.age]), script.z
    script.scripts += ["models/multinomial.R", "plain/multinomial.R"]
    for outcome in options.outcome:
        script.factor(outcome)
        rows = script.choose_rows(terms, outcome)
        formula = f"{Name(outcome).text} ~ {_right(terms, before=[z])}"
        labels = f"score, outcome = {literal(outcome)}{', group' * bool(options.by)}"
        control = "model = TRUE, trace = FALSE, maxit = 2000, reltol = 1e-16, MaxNWts = 1e6"
        fit = f"fit <- nnet::multinom({formula}, {script.data}, {control})"
        script.loop([*rows, fit, f"category_effects(fit, {literal(z)}, {labels})"])
    return script.finish("effect_tables", '"relative_risk_ratio"')


def _age_trend(script: _Script, options: "AgeTrendOptions") -> PlainR:
    terms, age = script.terms([options.age]), literal(Name(options.age).text)
    script.order_levels(terms, [options.age])
    rows = script.choose_rows(terms)
    fit, also = script.glm(f"{script.z} ~ {_right(terms)}", "", "2")
    df = "" if script.survey or script.person else "df = df.residual(fit)"
    script.loop([*rows, *fit, script.effect(age, "", df, also)])
    return script.finish("effect_tables")


def _associate(script: _Script, options: "AssociateOptions") -> PlainR:
    z = f"d${script.z}"
    spread = f"resid(lm({z} ~ {_column(options.age)}))" if options.age else f"{z}, na.rm = TRUE"
    for exposure in dict.fromkeys(options.exposure):
        terms = script.terms([options.age], [exposure])
        _require(all(map(is_syntactic, terms.columns)))
        if options.by:  # each subgroup would get knots and levels of its own
            sizes = script.result["coefficients"].groupby(["score", "exposure", "group"]).size()
            _require(sizes.groupby(level=[0, 1]).nunique().max() == 1)
            _require(
                all(
                    isinstance(one, Name) or is_call(one, "log") or factor_column(one, script.table)
                    for one in terms.terms.variables
                )
            )
        script.order_levels(terms, model_terms(script.table, [], [exposure]).columns)
        found = script.result.table[script.result.table["exposure"] == exposure]
        _require(found.groupby("term").size().nunique() == 1)
        rows = script.choose_rows(terms)
        fit, also = script.glm(f"{script.z} ~ {_right(terms)}", "", "names(coef(fit)) == term")
        labels = f"exposure = {literal(exposure)}, term, score_sd"
        effect = script.effect("term", labels, also, robust=True)
        each = f"each({literal(list(found['term'].unique()))}, \\(term) {effect})"
        script.loop([*rows, *fit, each], f"score_sd <- sd({spread})")
    script.scripts.append("plain/per_sd.R")
    return script.plain(_called("with_per_sd", _called("effect_tables", script.effects())))


def _within(script: _Script, options: "WithinOptions") -> PlainR:
    terms, person = script.terms([options.time]), options.id
    _require(not (options.by or options.quadratic or options.as_published))
    _require(is_number(script.table[options.time]) and all(map(is_syntactic, script.table.columns)))
    script.order_levels(terms, [options.time])
    visit = f"{script.z}_row"
    script.setup.append(f"d${visit} <- seq_len(nrow(d))")
    rows, index = script.choose_rows(terms, person), literal([person, visit])
    arguments = f'{script.z} ~ {_right(terms)}, {script.data}, model = "within", index = {index}'
    effect = script.effect(literal(options.time), "", "cluster = plm::index(fit)[[1]]", robust=True)
    script.loop([*rows, f"fit <- plm::plm({arguments})", effect])
    return script.finish("effect_tables")


_WRITERS: dict[str, Callable[[_Script, Any], PlainR]] = {
    "cox": _cox,
    "poisson": _poisson,
    "multinomial": _multinomial,
    "age-trend": _age_trend,
    "associate": _associate,
    "within": _within,
}
