"""Measures each clock against its oracle, and writes docs/catalogue.md.

Run `pacebridge clocks add all` first. PACEBRIDGE_REFERENCE_DATA names the folder whose
catalogue/ and dunedinpace/ hold the oracles' recorded scores, and the betas that they scored.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import pacebridge
from pacebridge.clocks.blood_medians import blood_medians
from pacebridge.clocks.published import BUNDLED, PUBLISHED, SOURCES
from pacebridge.clocks.score_tables import transformed

PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"
COHORTS = {
    "lolipop": "lolipop_betas.csv.gz",
    "gse286313": "catalogue/gse286313_epic_betas.csv.gz",
    "gestational_27k": "catalogue/gestational_27k_betas.csv.gz",
    "panel_simulated": "catalogue/panel_simulated_betas.csv.gz",
}
RENAMED = {
    "horvath": "Horvath1",
    "zhang2017": "ZhangMortality",
    "lee_refined": "LeeRefinedRobust",
    "cholesterol_mccartney": "TotalCholesterolMcCartney",
    "hdl_mccartney": "HDLCholesterolMcCartney",
    "ldl_mccartney": "LDLCholesterolMcCartney",
}
"""The bundled clocks whose names in methylCIPHERv2 differ from ours by more than case and `_`."""


class Measured(NamedTuple):
    oracle: str
    scores: int
    difference: float


def our_names(theirs):
    """By an oracle's name for a clock, the catalogue's."""
    ours = {
        (entry.key or RENAMED.get(name, name.replace("_", ""))).lower(): name
        for name, entry in PUBLISHED.items()
    }
    return {name: ours[name.lower()] for name in theirs if name.lower() in ours}


def beside_methylcipher(data, clocks):
    """Its scores that have no absent probe, and ours."""
    expected = pd.read_csv(data / "catalogue/expected_methylcipher2.csv.gz").query("absent == 0")
    expected["clock"] = expected["clock"].map(our_names(expected["clock"].unique()))
    parts = []
    for cohort, rows in expected[expected["clock"].isin(clocks)].groupby("data"):
        sheet = data / "catalogue/panel_simulated_samples.csv.gz"
        sheets = {"samples": sheet, "sex": "female"} if cohort == "panel_simulated" else {}
        betas = pd.read_csv(data / COHORTS[cohort], index_col=0)
        ours = pacebridge.score(betas, clock=[clocks[n] for n in rows["clock"].unique()], **sheets)
        both = rows.merge(ours.table, "left", ["clock", "sample"], suffixes=("", "_ours"))
        parts.append(both.assign(error=(both["score"] - both["score_ours"]).abs()))
    return pd.concat(parts)


def against_methylcipher(both):
    return {
        name: Measured(
            "methylCIPHERv2, " + "real and " * (rows["data"].nunique() > 1) + "simulated",
            len(rows),
            rows["error"].max(skipna=False),
        )
        for name, rows in both.groupby("clock")
    }


def normal_draws(count):
    """PyTorch's, in double precision with seed 42: Box and Muller's method, in blocks of 16."""
    words = np.random.RandomState(42).randint(0, 2**32, 2 * (count + 16), np.uint32)
    high, low = words.astype(np.uint64).reshape(-1, 2).T
    uniform = ((high << np.uint64(32) | low) & np.uint64(2**53 - 1)) / 2**53

    def normal(values):
        u, v = values.reshape(-1, 2, 8).transpose(1, 0, 2)
        radius, angle = np.sqrt(-2 * np.log(1 - u)), 2 * np.pi * v
        return np.hstack([radius * np.cos(angle), radius * np.sin(angle)]).ravel()

    draws = np.resize(normal(uniform[: count - count % 16]), count)
    if count % 16:
        draws[-16:] = normal(uniform[count:])
    return draws


def against_pyaging(data, clocks):
    """Its test input is not betas, so this checks weights, intercept and transform alone."""
    expected = pd.read_csv(data / "catalogue/pcclocks_expected_pyaging.csv.gz")
    measured = {}
    for key, name in our_names(expected["clock"].unique()).items():
        clock, rows = clocks[name], expected[expected["clock"] == key].sort_values("row")
        covariates = [clock.female_weight, clock.age_weight] if clock.age_weight else []
        weights = np.append(clock.weights.sort_index(), covariates)
        inputs = normal_draws(len(rows) * len(weights)).reshape(len(rows), -1)
        ours = transformed(clock.intercept + inputs @ weights, clock)
        difference = np.abs(ours - rows["score"].to_numpy()).max()
        measured[name] = Measured("pyaging, random input", len(rows), difference)
    return measured


def against_dunedinpace(data, clock):
    expected = pd.read_csv(data / "dunedinpace/expected.csv").query("case == 'example'")
    ours = pacebridge.score(data / "dunedinpace/example_betas.csv.gz", clock=clock).table
    differences = ours.set_index("sample")["score"] - expected.set_index("sample")["score"]
    return Measured("DunedinPACE 0.99.0, real", len(expected), differences.abs().max(skipna=False))


def described(name):
    """The cells of a clock's row that come from the catalogue file."""
    entry = PUBLISHED[name]
    about = entry.about
    needs = " and ".join(entry.covariates).replace("female", "sex")
    source = "Bundled" if name in BUNDLED else "Your file"
    return [
        f"`{name}`",
        about.measures + f" (needs {needs})" * bool(needs),
        about.tissue,
        f"{about.unit}, {about.lowest:,.10g} to {about.highest:,.10g}".replace(" -", " −"),
        f"{entry.signature.probes:,}" if entry.signature else "",
        about.citation.split(", ")[0],
        SOURCES[entry.source].repository.split("/")[1] if entry.source else source,
        f"[{terms_number(about.terms)}](#terms-of-use)",
    ]


def all_terms():
    return list(dict.fromkeys(entry.about.terms for entry in PUBLISHED.values()))


def terms_number(terms):
    return all_terms().index(terms) + 1


def page(measured):
    rows = []
    for name in PUBLISHED:
        oracle, count, difference = measured.get(name, ("**None**", 0, None))
        cells = [*described(name), oracle, f"{count or ''}", f"{difference:.1e}" if count else ""]
        rows.append(f"| {' | '.join(cells)} |\n")
    terms = "".join(f"{number}. {text}\n" for number, text in enumerate(all_terms(), 1))
    files = "".join(
        f"| [{one.repository}: `{one.path}`]({one.url}) | `{one.sha256}` |\n"
        for one in SOURCES.values()
    )
    downloads = sum(entry.source is not None for entry in PUBLISHED.values())
    return f"""# The catalogue

<!-- Written by tools/check_catalogue.py. -->

Is my clock here, and have its scores been checked? Find its row, and give the name in the first column to
[`score`](scoring.md), as in `pacebridge score betas.csv --clock horvath`.

{len(PUBLISHED)} predictors go by a name: {len(BUNDLED)} are bundled, `pacebridge clocks add all` downloads {downloads}, and
{len(PUBLISHED) - len(BUNDLED) - downloads} need the authors' file. {len(measured)} have been compared with another package's recorded scores.
[Clocks](clocks.md) explains how to add them, and their rules. `pacebridge clocks list` gives the full citations.

The plausible ranges are our own wide bounds, and not the authors'. The largest difference is in the
clock's own unit, over all the scores compared.

| Clock | Measures | Tissue | Unit, plausible range | Probes | Paper | Source | Terms | Compared with | Scores | Largest difference |
|---|---|---|---|--:|---|---|---|---|--:|--:|
{"".join(rows)}
## What the scores were compared with

| Package | Data | Limits |
|---|---|---|
| methylCIPHERv2 0.1.0 in R 4.5.3, without calibration | Real: extracts of GSE55763 and GSE286313, and three gestational samples. Simulated: 8 samples of 20,636 probes around blood's means | Only scores with no absent probe, since it leaves most such probes out where we fill them. The downloaded clocks take their weights from it too, so they agree on the procedure, and could share a wrong weight. The bundled McCartney weights have fewer digits than its own |
| pyaging's notebooks, built on the authors' full rotation | Seeded normal draws | Four decimals. The draws are not betas, so they test the weights, intercept and transform. No real sample was compared |
| DunedinPACE 0.99.0 | The package's five example samples | |

GrimAge has not been compared with the Clock Foundation's calculator.

To measure again, run `pacebridge clocks add all` and then `python tools/check_catalogue.py`, with
`PACEBRIDGE_REFERENCE_DATA` naming the folder of recorded scores. It also verifies the R engine
against the native one, for every clock.

## Terms of use

These are summaries, most of them from methylCIPHERv2's labels. The owners' own terms govern.

{terms}
## Files

The bundled weights come from biolearn 0.9.1 (BSD-3), with the published intercepts where it rounds
them or, for `dnamtl`, reverses the sign. Its logistic function of six McCartney scores is not applied.

| Download | SHA-256 |
|---|---|
{files}"""


def verify_engines(clocks):
    """On simulated blood with every probe, of which 1% are missing."""
    random = np.random.default_rng(0)
    probes = pacebridge.clock_probes(clocks)["probe"].unique()
    means = blood_medians().reindex(probes, fill_value=0.5).to_numpy()
    betas = pd.DataFrame(random.normal(means[:, None], 0.02, (len(means), 6)).clip(0, 1), probes)
    betas = betas.mask(random.random(betas.shape) < [0, 0, 0, 0, 0, 0.01]).add_prefix("s")
    sheet = pd.DataFrame({"id": betas.columns, "age": range(30, 90, 10), "sex": ["F", "M"] * 3})
    result = pacebridge.score(betas, clock=clocks, samples=sheet, verify=True)
    assert (result["parity"]["status"] == "agrees").all(), result["parity"]
    assert (result["clocks"]["scored"] >= 5).all(), result["clocks"]


if __name__ == "__main__":
    folder = Path(os.environ["PACEBRIDGE_REFERENCE_DATA"])
    at_hand = {name: pacebridge.load_clock(name) for name, one in PUBLISHED.items() if not one.file}
    beside = beside_methylcipher(folder, at_hand)
    found = against_methylcipher(beside) | against_pyaging(folder, at_hand)
    found["dunedinpace"] = against_dunedinpace(folder, at_hand["dunedinpace"])
    verify_engines(list(at_hand.values()))
    PAGE.write_text(page(found), "utf-8")
