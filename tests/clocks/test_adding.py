"""Adding clocks, from a loopback server and from files. The downloaded models are simulated."""

import threading
from dataclasses import replace
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import load_clock, r_style
from pacebridge.clocks.clock import BY_PROBE
from pacebridge.clocks.published import PUBLISHED, SOURCES
from pacebridge.clocks.source_layouts import open_source
from tests.clocks.test_catalogue import BETAS, A, B, recorded
from tests.clocks.test_catalogue import DUNEDIN as MODEL
from tests.recorded import FIXTURES


@pytest.fixture
def serve(monkeypatch):
    """Points every source at a loopback server. It has one file, that of DunedinPACE's source."""
    reply = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(reply["status"] if self.path == "/dunedinpace" else 404)
            self.send_header("Content-Length", str(len(reply["file"])))
            self.end_headers()
            self.wfile.write(reply["change"](reply["file"]))

        def log_message(self, *_):
            pass

    def offer(path, change=bytes, status=200):
        reply.update(file=path.read_bytes(), change=change, status=status)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name, source in SOURCES.items():
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            monkeypatch.setitem(SOURCES, name, source._replace(url=url))
        pinned = SOURCES["dunedinpace"]._replace(sha256=sha256(MODEL.read_bytes()).hexdigest())
        monkeypatch.setitem(SOURCES, "dunedinpace", pinned)
        entry = PUBLISHED["dunedinpace"]._replace(key="Simulated")
        monkeypatch.setitem(PUBLISHED, "dunedinpace", entry)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield offer
        server.shutdown()


def test_a_downloaded_clock_is_listed_and_scores(serve, cli):
    serve(MODEL)
    assert "Research use only" in cli("clocks", "add", "dunedinpace").err
    assert "dunedinpace,added,20," in cli("clocks", "list").out
    scores = r_style.PACEProjector(betas=BETAS)["DunedinPACE"]
    np.testing.assert_allclose(scores, recorded("dunedin-rules")["score"], rtol=0, atol=1e-12)
    assert r_style.PACEProjector(BETAS, proportionOfProbesRequired=0.6)["DunedinPACE"].count() == 13


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        (lambda model: model[::-1], 200, "does not have the checksum"),
        (lambda model: model[:100], 200, "Could not download"),
        (bytes, 404, "Could not download"),
    ],
)
def test_a_bad_download_changes_nothing(change, status, cause, serve, cli, added_clocks):
    for earlier in ([], ["dunedinpace.parquet"]):
        serve(MODEL, change, status)
        finished = cli("clocks", "add", "dunedinpace")
        assert finished.status == 2
        assert cause in finished.err
        assert [path.name for path in added_clocks.glob("*")] == earlier
        serve(MODEL)
        cli("clocks", "add", "dunedinpace")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dunedinpace", "--from", MODEL], "does not have the checksum"),
        (["dunedinpace", "--from", "absent.rda"], "There is no file"),
        (["framinghampace"], "--from FILE"),
        (["framinghampace", "--from", MODEL], "not a model of framinghampace"),
        (["horvath", "--from", MODEL], "bundled"),
        (["grimage", "--from", FIXTURES / "score" / "weights.csv:plain"], "not the published"),
        (["all", "--from", MODEL], "none of the files"),
        (["one", "two", "--from", MODEL], "Add each by itself"),
        (["grimag"], "Did you mean 'grimage'"),
        (["../mine", "--from", MODEL], "cannot name a clock"),
    ],
)
def test_a_name_never_comes_to_mean_another_clock(arguments, cause, cli, added_clocks):
    assert cause in cli("clocks", "add", *arguments).err
    assert not added_clocks.exists()


def test_adding_all_shows_the_terms_first_and_outlasts_a_failed_download(serve, cli, added_clocks):
    serve(MODEL)
    finished = cli("clocks", "add", "all")
    said = " ".join(finished.err.split())
    assert said.index("Clock Foundation or UCLA") < said.index("Added dunedinpace")
    assert (finished.status, said.count("Could not download")) == (2, 2)
    assert [path.name for path in added_clocks.glob("*")] == ["dunedinpace.parquet"]


def test_all_from_a_file_adds_the_clocks_of_that_file(serve):
    assert [clock.name for clock in pacebridge.add_clocks("all", MODEL)] == ["dunedinpace"]
    assert pacebridge.add_clocks("all", MODEL) == []


def test_a_trained_clock_cannot_take_a_published_name(cli):
    trained = FIXTURES.parent / "tests" / "stored" / "1" / "train"
    assert "not a model of" in cli("clocks", "add", "framinghampace", "--from", trained).err


def test_an_added_clock_keeps_every_field():
    squares = load_clock(pd.Series({A: 1 / 3, f"{B}^2": 2.0, "Age": 0.1}))
    trained = load_clock(FIXTURES.parent / "tests" / "stored" / "1" / "train")
    for clock in (squares, trained, load_clock("epitoc2"), load_clock("horvath")):
        pacebridge.add_clock("mine", clock)
        back, given = load_clock("mine").plain(), replace(clock, name="mine").plain()
        assert all(back.pop(name).equals(given.pop(name)) for name in BY_PROBE)
        assert back == given


@pytest.mark.r
def test_two_stages_of_tensors_fold_into_one_clock(r_code, tmp_path):
    r_code(
        """step <- function(op, ...) list(op = op, ...)
        rescale <- step("transform", params = list(m_cox = 1, sd_cox = 2, m_age = 60, sd_age = 10))
        inner <- list(file = "inner", intercept = 4, covariates = NULL)
        mc_catalog <- list(
          outer = list(intercept = 3, covariates = list(Age = 0.5),
                       imputation = list(ref = "means"),
                       components = list(model = list(file = "outer"))),
          both = list(recipe = list(x = step("stack"), score = rescale),
                      imputation = list(ref = NULL),
                      components = list(inner = inner, model = list(file = "cox"))),
          mean = list(intercept = 0L, coef_path = "ones", imputation = list(ref = NULL),
                      recipe = list(score = step("linear_mean"))))
        mc_bundles <- list(group = list(tensors = list(
          outer = setNames(c(1, 2), probes), inner = setNames(10, probes[2]),
          cox = c(outer = 0.2, inner = 0.1, Age = 0.04, Female = -0.4),
          means = setNames(c(0.3, 0.6), probes), ones = setNames(c(1L, 1L), probes))))
        save(mc_catalog, mc_bundles, file = file)""",
        probes=[A, B],
        file=str(path := tmp_path / "sysdata.rda"),
    )
    under = open_source(path, "tensors")
    # 60 + 5·(0.2·(3 + 0.5·age + A + 2B) + 0.1·(4 + 10B) + 0.04·age − 0.4·female − 1)
    both = under("both")
    assert both.weights.to_dict() == pytest.approx({A: 1, B: 7})
    assert (both.intercept, both.age_weight, both.female_weight) == pytest.approx((60, 0.7, -2))
    assert under("outer").fill.to_dict() == {A: 0.3, B: 0.6}
    assert under("mean").weights.tolist() == [0.5, 0.5]


def test_a_name_means_what_was_last_added_whatever_is_done_to_a_loaded_clock(tmp_path, monkeypatch):
    monkeypatch.setenv("PACEBRIDGE_HOME", str(tmp_path))
    for weight in (110, 120):
        pacebridge.add_clock("mine", pd.DataFrame({"probe": ["cg16867657"], "weight": [weight]}))
        weights = load_clock("mine").weights
        weights.iloc[0] = 0.0
        assert load_clock("mine").weights.tolist() == [weight]
    weights = load_clock("horvath").weights
    weights.iloc[:] = 0.0
    assert load_clock("horvath").weights.all()
