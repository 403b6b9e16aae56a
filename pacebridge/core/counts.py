"""Counts in messages, with their nouns and verbs in agreement. common.R has the twins.

`words` gives both forms, as in "row(s) was/were". Keep users' text out of it: it may have a slash.
"""

import re
from typing import SupportsFloat

_CHOICE = re.compile(r"(\w+)/(\w+)|\((s)\)")


def agreed(count: SupportsFloat, words: str, most: int = 0) -> str:
    """The words alone: "row was" for 1, and otherwise "rows were". `most` limits the choices."""
    return _CHOICE.sub(r"\1" if count == 1 else r"\2\3", words, most)


def counted(count: SupportsFloat, words: str, of: SupportsFloat | None = None) -> str:
    """The count too: "1 row was". The noun agrees with a total: "1 of 20 rows was".

    Words that start with "the" give "1 of the 20 rows was".
    """
    if of is not None:
        words = re.sub("^(the )?", rf"of \g<0>{float(of):,.0f} ", agreed(of, words, 1))
    return f"{float(count):,.0f} {agreed(count, words)}"
