"""Table 1 has no figure."""

FIGURES: dict[str, object] = {}
