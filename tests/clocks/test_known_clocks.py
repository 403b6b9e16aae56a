"""The catalogue's entries, and how tables of them are recognised."""

import numpy as np
import pandas as pd
import pytest

from pacebridge import InputError, list_clocks, load_clock, score
from pacebridge.clocks.known_clocks import identify
from pacebridge.clocks.published import BUNDLED, PUBLISHED
from pacebridge.clocks.signature import Outline


def table_of(name, intercept="published"):
    clock = load_clock(name)
    first = {"(Intercept)": clock.intercept if intercept == "published" else intercept}
    return pd.concat([pd.Series(first, dtype=float).dropna(), clock.weights]).rename("weight")


def test_each_bundled_table_is_the_one_that_its_entry_describes():
    assert len(BUNDLED) >= 30
    assert [identify(load_clock(name)).name for name in BUNDLED] == list(BUNDLED)
    for name in BUNDLED:
        assert Outline.of(load_clock(name).weights).signed == PUBLISHED[name].outline.signed
    assert all(entry.outline for entry in PUBLISHED.values() if entry.signature)


def test_every_entry_is_described_and_restricted_weights_are_not_bundled():
    clocks = list_clocks().set_index("clock")
    assert len(clocks) >= 60
    assert clocks.drop(columns="probes").notna().all(axis=None)
    restricted = clocks["terms"].str.contains("(?i)research|non-commercial|no commercial")
    assert set(clocks["status"][restricted]) == {"not added"}
    assert restricted[[name for name in PUBLISHED if name.startswith("grimage")]].all()


def test_a_rounded_and_shuffled_table_without_its_intercept_is_recognised():
    table = table_of("horvath2", None).round(3).sample(frac=1, random_state=0)
    assert (table == 0).any()
    clock = load_clock(table)
    assert (clock.transform, clock.intercept) == ("horvath", -0.447119319)
    assert (clock.about.published, len(clock.fill)) == ("horvath2", 391)


def test_a_supplements_other_columns_do_not_stop_it():
    table = table_of("horvath").to_frame().assign(medianByCpG=0.5, CoefficientTrainingShrunk=0.1)
    assert load_clock(table).transform == "horvath"


def test_a_refit_on_the_same_probes_is_not_taken_for_the_clock():
    assert load_clock(table_of("stoch")).transform == "identity"
    refit = table_of("horvath", 0.1).sample(frac=1, random_state=0).to_numpy()
    assert load_clock(pd.Series(refit, table_of("horvath").index)).about.published is None


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (lambda: table_of("horvath2")[:5], "intercept of horvath2"),
        (lambda: table_of("horvath", None)[:-19], "much like horvath,"),
        (
            lambda: table_of("horvath", 0.696)[::3].combine_first(table_of("horvath", None)[1::3]),
            "much like horvath,",
        ),
        (lambda: 0.8 * table_of("horvath"), "much like horvath,"),
        (lambda: table_of("horvath").round(1), "much like horvath,"),
        (lambda: table_of("hannum")[:-6], "much like hannum"),
        (lambda: table_of("lin")[:5].rename("my PedBE"), "name of pedbe.*clocks add pedbe"),
        (lambda: table_of("lin")[:5].rename("DunedinPACE"), "clocks add dunedinpace"),
        (lambda: table_of("horvath", 5), "but the intercept 5"),
    ],
)
def test_a_table_that_only_resembles_a_clock_must_state_its_transform(table, cause):
    with pytest.raises(InputError, match=cause):
        load_clock(table())
    stated = pd.concat([table().astype(str), pd.Series({"Transform": "identity"})])
    assert load_clock(stated.rename(table().name)).transform == "identity"


def test_an_intercept_of_the_wrong_sign_is_not_ok():
    blood = load_clock("dnamtl").fill.to_frame("median")
    result = score(blood, clock=["dnamtl", table_of("dnamtl", -7.924780053)])
    assert result.table["status"].tolist() == ["ok", "outside the plausible range"]
    assert any("but the intercept -7.924780053" in note for note in result.notes)


def test_a_users_clock_is_not_cited_as_its_namesake():
    mine = load_clock(pd.Series({"cg00000001": 1.0}), name="lin")
    result = score(pd.DataFrame({"s": 0.5}, ["cg00000001"]), clock=mine)
    assert result["clocks"]["citation"].isna().all()


def test_dunedinpaces_weights_alone_are_refused(dunedinpace):
    with pytest.raises(InputError, match=r"normalised betas.*clocks add dunedinpace"):
        load_clock(dunedinpace.weights.round(6))
    for table in (dunedinpace.weights.round(2), dunedinpace.weights[1:]):
        with pytest.raises(InputError, match="clocks add dunedinpace") as refusal:
            load_clock(table)
        assert "Transform" not in str(refusal.value)


def test_a_table_with_suffixed_ids_is_the_same_clock():
    table = table_of("horvath").rename(lambda term: term + "_TC21" * term.startswith("cg"))
    blood = load_clock("horvath").fill[1:].to_frame("median")
    ours, theirs = score(blood, clock=["horvath", table]).table["score"]
    assert ours == theirs


def test_parameters_are_no_clocks():
    probes = load_clock("epitoc2").probes
    rates = pd.DataFrame({"delta": 5e-5, "beta0": np.resize([0.02, 0.05, 0], len(probes))}, probes)
    with pytest.raises(InputError, match=r"parameters of one model.*give its name, epitoc2"):
        load_clock(rates)
    with pytest.raises(InputError, match="mean betas"):
        load_clock(load_clock("horvath").fill.rename("MeansGS"))
    metal = pd.DataFrame({"Effect": [0.1, -0.2], "StdErr": 0.1, "N": 500}, probes[:2])
    assert load_clock(metal).weights.tolist() == [0.1, -0.2]


def test_stacked_models_of_a_known_clock_get_its_name():
    with pytest.raises(InputError, match=r"twice or more.*give its name, hannum"):
        load_clock(pd.concat([table_of("hannum"), table_of("hannum")[:9]]))
