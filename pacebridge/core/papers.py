"""The two papers, as a report cites them."""

EPM = (
    "Snir S, Farrell C, Pellegrini M (2019). Human epigenetic ageing is logarithmic with time "
    "across the entire lifespan. Epigenetics. doi:10.1080/15592294.2019.1623634"
)
FRAMINGHAM_PACE = (
    "Marella WT, Ryan CP, Corcoran D, et al. (2026). An epigenetic speedometer to measure Pace of "
    "Aging: FraminghamPACE. medRxiv. doi:10.64898/2026.07.07.26357388"
)
