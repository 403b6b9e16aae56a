"""Small real data sets. README.md in this folder gives their credits and terms."""

from pathlib import Path
from typing import Literal

from pacebridge.core.errors import InputError

_FILES = {
    "gse74193_betas": "gse74193_betas.csv.gz",
    "gse74193_samples": "gse74193_samples.csv",
    "pbcseq": "pbcseq.csv",
}


def dataset(name: Literal["gse74193_betas", "gse74193_samples", "pbcseq"]) -> Path:
    """The path of a bundled real data set.

    `gse74193_betas` and `gse74193_samples` are an extract of the EPM paper's brain cohort (Jaffe
    et al. 2016). `pbcseq` is the Mayo Clinic's repeated laboratory tests on 312 patients with
    primary biliary cholangitis (Murtaugh et al. 1994), from R's survival package.

    Returns
    -------
    Path
        A CSV file, which pandas and every stage can read.

    Examples
    --------
    >>> import pacebridge
    >>> import pandas as pd
    >>> pd.read_csv(pacebridge.dataset("pbcseq"))["id"].nunique()
    312
    """
    if name not in _FILES:
        raise InputError(f"There is no data set {name!r}. There are {', '.join(_FILES)}.")
    return Path(__file__).with_name(_FILES[name])
