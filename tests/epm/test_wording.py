"""The report's findings and methods text are true of the procedure that ran."""

from pathlib import Path

import pytest
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

import pacebridge
from pacebridge.engines import run_stage
from pacebridge.report import formats
from tests.recorded import load_case


def wording(result):
    templates = Environment(
        loader=ChoiceLoader(
            [PackageLoader("pacebridge.report"), PackageLoader("pacebridge", "epm")]
        ),
        undefined=StrictUndefined,
    )
    templates.filters |= formats.FILTERS
    words = templates.get_template(f"{result.stage.replace('-', '_')}_text.html").module
    text = words.findings(result) + words.methods(result.provenance["options"], result)
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("case", "said", "unsaid"),
    [
        ("epm/noise", "<li><b>No trend:</b> these 20 samples", "bootstrap"),
        ("epm/pearson-default", "rest on the held-out ages", "compared by AIC"),
        ("epm/awkward-default", "tested by Pearson correlation", "held-out"),
        ("epm/pearson", "the same samples that chose the sites", "bootstrap"),
        ("epm-clocks/lifespan-default", "wild bootstrap", "no trend"),
        ("epm-clocks/lifespan", "compared by AIC", "bootstrap"),
    ],
)
def test_each_procedure_has_its_own_words(case, said, unsaid):
    text = wording(run_stage(*load_case(case)))
    assert said in text
    assert unsaid not in text


def test_a_stored_result_is_described_as_it_was_made():
    result = pacebridge.load(Path(__file__).parents[1] / "stored/1/epm")
    assert "Trends with age were compared by AIC." in wording(result)
    result.plot().draw_without_rendering()
