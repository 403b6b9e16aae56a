"""The sources that a report should credit."""

from collections.abc import Sequence

from pacebridge.clocks.published import FRAMINGHAM_PACE, PUBLISHED
from pacebridge.report.contents import SavedStudy

EPM = (
    "Snir S, Farrell C, Pellegrini M (2019). Human epigenetic ageing is logarithmic with time "
    "across the entire lifespan. Epigenetics. doi:10.1080/15592294.2019.1623634"
)


def references(studies: Sequence[SavedStudy]) -> list[str]:
    cited = []
    for result in (step.result for study in studies for step in study.steps):
        if result.stage != "score":
            cited.append(EPM if result.stage.startswith("epm") else FRAMINGHAM_PACE)
        if "clock" in result.table:
            clocks = result.table["clock"].unique()
            cited += [PUBLISHED[name].citation for name in clocks if name in PUBLISHED]
    return list(dict.fromkeys(cited))
