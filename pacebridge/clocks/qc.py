"""The stage `qc`."""

from typing import Any

import numpy as np
import pandas as pd

from pacebridge.clocks.qc_identity import COPIES, NOT_CHECKED, Identities, identify
from pacebridge.clocks.qc_input import QcData, QcOptions, read
from pacebridge.clocks.qc_measures import Measures, take_census
from pacebridge.core.arrays import Bools, Floats, Ints
from pacebridge.core.counts import counted
from pacebridge.core.errors import opt
from pacebridge.core.notes import note
from pacebridge.core.result import Scalar
from pacebridge.core.stage import Joined, Output, Stage
from pacebridge.core.tolerance import Tolerance

MALE_BELOW, FEMALE_ABOVE = 0.15, 0.25
"""Of the median beta at the probes that only an inactive X methylates."""
_DISAGREEMENT, _SHIFT = (0.05, 0.5), (0.1, 0.3)
"""Of 1 − r with the cohort, and of the shift: what is never too far, and what always is."""
_TIMES_AS_FAR = 8
"""Between those bounds, each may be this many times its median."""
_WANG = (
    "Wang Y, Hannon E, Grant OA, et al. (2021). DNA methylation-based sex classifier to predict "
    "sex and identify sex chromosome aneuploidy. BMC Genomics. doi:10.1186/s12864-021-07675-2"
)
_NUMBERS = (
    "passed",
    "missing",
    "r_reference",
    "r_cohort",
    "shift",
    "x_methylation",
    "own_similarity",
    "other_similarity",
)


def native(data: QcData, options: QcOptions) -> Output:
    names = data.betas.source.samples
    people, recorded = _from_sheet(names, data.samples, options)
    census = take_census(data.betas.source)
    measures = Measures(data, census.probes, options)
    with measures.blocks:
        r_reference, compressed, r_cohort, shift = measures.profiles(data.reference)
        unlike_reference = (r_reference < options.min_correlation) | (compressed == 1)
        unlike_cohort = _far(1 - r_cohort, *_DISAGREEMENT) | _far(shift, *_SHIFT)
        sound = ~(unlike_reference | unlike_cohort)
        x = measures.x_methylation(sound)
        identities = identify(measures, sound, people)
    predicted = np.select(
        [x < MALE_BELOW, x > FEMALE_ABOVE, np.isnan(x)], ["male", "female", NOT_CHECKED], "unclear"
    )
    sex_checked = np.isin(predicted, ["male", "female"]) & recorded.notna()
    identity = identities.samples["identity"]
    faults = pd.DataFrame(
        {
            "missing values": census.missing > options.max_missing,
            "unlike the reference": unlike_reference,
            "unlike the cohort": unlike_cohort,
            "sex mismatch": sex_checked & (recorded != predicted),
            "duplicate": identity == "duplicate",
            "identity mismatch": identity == "mismatch",
            "too few probes to check": np.isnan(r_reference) & np.isnan(r_cohort),
        }
    )
    samples = pd.DataFrame(
        {
            "sample": names,
            "flags": ["; ".join(faults.columns[row]) for row in faults.to_numpy()],
            "predicted_sex": predicted,
            "recorded_sex": recorded,
            "identity": identity,
            "passed": (~faults.any(axis=1)).astype(int),
            "missing": census.missing,
            "r_reference": r_reference,
            "r_cohort": r_cohort,
            "shift": shift,
            "x_methylation": x,
        }
    ).join(identities.samples.drop(columns="identity"))
    checked: list[Any] = [
        np.ones(len(names), bool),
        ~np.isnan(r_reference),
        ~np.isnan(r_cohort),
        sex_checked,
        identities.samples["other_similarity"].notna(),
        identities.samples["own_similarity"].notna() & (identity != NOT_CHECKED),
        np.ones(len(names), bool),
    ]
    checks = pd.DataFrame(
        {"flag": faults.columns, "checked": np.sum(checked, axis=1), "flagged": faults.sum().array}
    )
    _remark(samples, identities, named=len(set(people)) < len(people))
    summary: dict[str, Scalar] = {
        "flagged": int((samples["passed"] == 0).sum()),
        "identity_by": identities.rule.name,
    }
    first, second = (names[identities.pairs[end].to_numpy()] for end in ("first", "second"))
    pairs = identities.pairs.assign(first=first, second=second)
    pairs = pairs.rename(columns={"first": "sample", "second": "other"})
    return Output({"samples": samples, "pairs": pairs, "checks": checks}, summary)


def _from_sheet(
    names: "pd.Index[str]", sheet: pd.DataFrame | None, options: QcOptions
) -> tuple[Ints, pd.Series]:
    """Each sample's person, as a number, and its sex. A sample of no known person is its own."""
    known = pd.DataFrame() if sheet is None else sheet.iloc[:, 1:].set_axis(sheet.iloc[:, 0])
    known = known.reindex(index=names, columns=[options.id or "id", options.sex or "sex"])
    people = pd.factorize(known.iloc[:, 0])[0]
    sexes = known.iloc[:, 1].astype("str").reset_index(drop=True)
    return np.where(people < 0, -1 - np.arange(len(names)), people), sexes


def _far(distances: Floats, never: float, always: float) -> Bools:
    if np.isnan(distances).all():
        return np.zeros(len(distances), bool)
    return np.asarray(distances > np.clip(_TIMES_AS_FAR * np.nanmedian(distances), never, always))


def _remark(samples: pd.DataFrame, identities: Identities, named: bool) -> None:
    if samples["r_reference"].isna().all():
        note.caution("Too few probes are in the reference to compare the samples with it.")
    if samples["x_methylation"].isna().all():
        note.caution("Sex was not checked: it needs the X chromosome's probes.")
    if identities.rule.name == NOT_CHECKED:
        note.caution(
            "Identity was not checked: it needs the SNP probes, or more samples and probes."
        )
    if identities.rule is COPIES:
        note.caution(
            "These probes do not tell people apart, so only copies of a sample were looked for. "
            "The SNP probes would find other duplicates, and swaps."
        )
    unproven = samples["own_similarity"].notna() & (samples["identity"] == NOT_CHECKED)
    if unproven.any():
        note.caution(
            f"{counted(unproven.sum(), 'sample(s) matches/match no other of its/their')} own "
            "person, but the probes cannot show that the DNA differs. That raises no flag."
        )
    if len(identities.pairs) and not named:
        note.caution(
            "Some samples have the same DNA, and are flagged as duplicates. If they are "
            f"replicates, name the sample sheet's column of people with {opt('id')}."
        )


STAGE = Stage(
    name="qc",
    options=QcOptions,
    positional=("betas",),
    read=read,
    native=native,
    tolerances=(
        Tolerance(
            "*.*similarity", 1e-9, "absolute", "R decomposes Z, and the native engine its square."
        ),
        Tolerance(
            "samples.missing|samples.r_*|samples.shift|samples.x_methylation",
            1e-12,
            "absolute",
            "The order of summation.",
        ),
    ),
    individuals=("samples", "pairs"),
    citations=lambda result: (_WANG,) if result.table["x_methylation"].notna().any() else (),
    joined=Joined("samples", lambda _: _NUMBERS),
    tables={
        "samples": "Each sample's `flags` (empty if it is sound), `passed` and `predicted_sex`.",
        "pairs": "Each two samples that have the same DNA.",
        "checks": "For each flag, the samples that were checked and flagged.",
    },
    example="""
    >>> import pandas as pd
    >>> betas = pd.read_csv(pacebridge.dataset("gse74193_betas"), index_col=0).iloc[:, :40]
    >>> result = pacebridge.qc(betas.assign(copy=betas.iloc[:, 0]))
    >>> result.table.query("passed == 0")[["sample", "flags"]]
            sample      flags
    0   GSM1914004  duplicate
    40        copy  duplicate
    """,
)
