"""The catalogue file: the published clocks, their rules, where each comes from, and its terms."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pacebridge.clocks.pinned_files import github_url
from pacebridge.clocks.signature import Outline, Signature

DATA = Path(__file__).parent / "data"
Impute = Literal["cohort", "per_sample"]
Transform = Literal["identity", "horvath"]


@dataclass(frozen=True)
class Rules:
    """How betas become the numbers that a clock weighs, and when there are too few."""

    name: str
    preprocessing: Literal["none", "quantile", "standardise"]
    """Each sample is normalised to the clock's background, or standardised over all its probes."""
    aggregate: Literal["sum", "mean"]
    """A mean leaves out a probe that the cohort cannot supply, and rescales the rest."""
    imputation: Impute
    """The way to fill missing betas, unless the user states one."""
    coverage: Literal["probes", "importance", "background"]
    """What must reach the threshold: a sample's share of the scoring probes, or of their
    importance. Under `background`, so must the shares of the scoring and background probes in the
    data, a sample's share of the background, and the share of samples behind a cohort mean."""
    threshold: float
    suffixed_threshold: float | None = None
    """The threshold for EPICv2 and MSA, if it differs."""
    as_published: "Rules | None" = None
    """The rules that take the place of these in the authors' procedure."""

    @classmethod
    def of(cls, stated: Mapping[str, Any]) -> "Rules":
        published = stated.get("as_published")
        values = {one.name: stated[one.name] for one in fields(cls) if one.name in stated}
        values["as_published"] = published and cls.of(published)
        return cls(**values)


@dataclass(frozen=True)
class About:
    """What is known of a clock beside its arithmetic."""

    published: str | None = None
    """Its name in the catalogue."""
    measures: str | None = None
    tissue: str | None = None
    unit: str | None = None
    lowest: float | None = None
    highest: float | None = None
    """The range of plausible scores."""
    citation: str | None = None
    terms: str | None = None


class Source(NamedTuple):
    """A file in a GitHub repository, which must always be the same one."""

    repository: str
    url: str
    path: str
    sha256: str
    layout: Literal["model", "tensors", "frames"]

    @property
    def file(self) -> str:
        return f"{self.path} of github.com/{self.repository}"


class Published(NamedTuple):
    """One entry of the catalogue, whose head describes the fields."""

    name: str
    about: About
    rules: Rules
    transform: Transform
    covariates: tuple[str, ...]
    fill: Literal["blood", "own", "none"]
    intercept: float | None
    signature: Signature | None
    outline: Outline | None
    source: str | None
    key: str | None
    file: str | None
    calibrated: bool

    @property
    def is_plain(self) -> bool:
        """Whether a weighted sum of betas is all that it takes."""
        steps = (self.transform, self.rules.preprocessing, self.rules.aggregate)
        return steps == ("identity", "none", "sum")


_CATALOGUE = tomllib.loads((DATA / "catalogue.toml").read_text("utf-8"))


def _rule_fields(name: str) -> dict[str, Any]:
    stated: dict[str, Any] = _CATALOGUE["rules"][name]
    published = stated.get("as_published")
    return stated | {"name": name, "as_published": published and _rule_fields(published)}


def _source(repository: str, commit: str, path: str, **rest: Any) -> Source:
    return Source(repository, github_url(repository, commit, path), path, **rest)


def _entry(name: str, stated: dict[str, Any]) -> Published:
    lowest, highest = map(float, stated["plausible"])
    about = About(
        name,
        stated["measures"],
        stated["tissue"],
        stated["unit"],
        lowest,
        highest,
        _CATALOGUE["papers"][stated["paper"]],
        _CATALOGUE["terms"][stated["terms"]],
    )
    return Published(
        name,
        about,
        Rules.of(_rule_fields(stated.get("rules", "linear")) | stated),
        stated.get("transform", "identity"),
        tuple(stated.get("covariates", ())),
        stated.get("fill", "blood"),
        stated.get("intercept"),
        Signature(*stated["signature"]) if "signature" in stated else None,
        Outline(*stated["outline"]) if "outline" in stated else None,
        stated.get("source"),
        stated.get("key"),
        stated.get("file"),
        stated.get("calibrated", False),
    )


RULES = {name: Rules.of(_rule_fields(name)) for name in _CATALOGUE["rules"]}
SOURCES = {name: _source(**stated) for name, stated in _CATALOGUE["sources"].items()}
PUBLISHED = {name: _entry(name, stated) for name, stated in _CATALOGUE["clocks"].items()}
BUNDLED = tuple(name for name, entry in PUBLISHED.items() if not (entry.source or entry.file))


def how_to_add(name: str) -> str:
    if PUBLISHED[name].source:
        return f"Run `pacebridge clocks add {name}`."
    return f"Get {PUBLISHED[name].file}, and run `pacebridge clocks add {name} --from FILE`."


def citations(clocks: Iterable[str]) -> list[str]:
    cited = (PUBLISHED[name].about.citation for name in clocks if name in PUBLISHED)
    return list(dict.fromkeys(filter(None, cited)))
