"""A number as R writes it in a label or a name."""

import math


def r_number(value: float, scipen: int = 0) -> str:
    """`as.character(value)`: at most 15 digits, in scientific notation where that is shorter."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value + 0.0:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    fixed, scientific = f"{value + 0.0:.{decimals}f}", f"{mantissa}e{exponent}"
    return fixed if len(fixed) <= len(scientific) + scipen else scientific


def r_numbers(values: list[float]) -> list[str]:
    """The same for many, quickly where they are IDs. Only zeros at the end can shorten those."""
    return [
        str(int(one)) if one % 1 == 0 and abs(one) < (1e15 if one % 10 else 1e5) else r_number(one)
        for one in values
    ]
