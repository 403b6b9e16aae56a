"""The published clocks that go by a name: where each comes from, and on what terms."""

from collections.abc import Iterable
from typing import NamedTuple

from pacebridge.core.papers import FRAMINGHAM_PACE


class Published(NamedTuple):
    citation: str
    terms: str
    file: str | None = None
    """The authors' file, for a clock that may not be bundled."""
    url: str | None = None
    sha256: str | None = None


_PUBLISHED_TABLE = "Published coefficients; cite the paper. For commercial use, ask the authors."
_FRAMINGHAM_TERMS = (
    "Non-commercial research use only, under the FraminghamPACE Non-Commercial Research Use "
    "License of Columbia and Duke Universities. Cite the paper."
)

PUBLISHED = {
    "horvath": Published("Horvath 2013, Genome Biology 14:R115", _PUBLISHED_TABLE),
    "hannum": Published("Hannum et al. 2013, Molecular Cell 49:359", _PUBLISHED_TABLE),
    "phenoage": Published(
        "Levine et al. 2018, Aging 10:573",
        "Published coefficients; cite the paper. For commercial use, ask the Clock Foundation.",
    ),
    "dunedinpace": Published(
        "Belsky et al. 2022, eLife 11:e73420",
        "Research use only. TruDiagnostic holds the exclusive licence for commercial use.",
        "R/sysdata.rda of github.com/danbelsky/DunedinPACE",
        "https://raw.githubusercontent.com/danbelsky/DunedinPACE/"
        "4b569983543e51d1022aecec9a25e694bb3a336a/R/sysdata.rda",
        "356f3c311918a9c45233e43ae57aeff202f075d970bab59c863bd67aebbfd781",
    ),
    "framinghampace": Published(
        FRAMINGHAM_PACE,
        _FRAMINGHAM_TERMS,
        "data/WTM_FraminghamPACEa_ENET.rda of github.com/will-marella/FraminghamPACE",
    ),
    "framinghampace-ridge": Published(
        FRAMINGHAM_PACE,
        _FRAMINGHAM_TERMS,
        "data/WTM_FraminghamPACEa_RIDGE.rda of github.com/will-marella/FraminghamPACE",
    ),
}
BUNDLED = tuple(name for name, about in PUBLISHED.items() if about.file is None)


def how_to_add(name: str) -> str:
    about = PUBLISHED[name]
    if about.url:
        return f"Run `pacebridge clocks add {name}`."
    return f"Get {about.file}, and run `pacebridge clocks add {name} --from FILE`."


def citations(clocks: Iterable[str]) -> list[str]:
    return [PUBLISHED[name].citation for name in dict.fromkeys(clocks) if name in PUBLISHED]
