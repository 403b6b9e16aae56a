import threading
from functools import partial
from hashlib import sha256
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

import pacebridge
from pacebridge import InputError
from pacebridge.clocks import named_references
from pacebridge.core.named_matrix import NamedMatrix
from pacebridge.rbridge.serialize import rds
from tests.recorded import FIXTURES, recorded_result

NAME, BETAS = "epidish-blood7", FIXTURES / "cells" / "betas.csv"


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file that stands for the published one, served on loopback."""
    monkeypatch.setattr(named_references, "home", lambda: tmp_path / "home")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    means = pd.read_csv(FIXTURES / "cells" / "reference.csv", index_col=0)
    file = tmp_path / "served.rds"
    file.write_bytes(b"".join(rds(NamedMatrix(means.to_numpy(), means.index, means.columns))))
    source = named_references.REFERENCES[NAME].source
    monkeypatch.setitem(source, "sha256", sha256(file.read_bytes()).hexdigest())
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{file.name}"
        monkeypatch.setattr(named_references, "github_url", lambda *_: url)
        yield file
        server.shutdown()


def test_a_downloaded_reference_is_named_in_a_study(published, cli, tmp_path):
    assert f"references add {NAME}" in cli("cells", BETAS, "--reference", NAME).err
    assert "GPL-2" in cli("references", "add", NAME).err
    assert f"{NAME},added" in cli("references", "list").out
    (study := tmp_path / "study.toml").write_text(
        f"cohorts.main.betas = '{BETAS}'\n[steps.cells]\nreference = '{NAME}'\nmethod = 'rpc'"
    )
    ours, theirs = pacebridge.run_study(study)["cells"].table, recorded_result("cells/rpc").table
    np.testing.assert_allclose(ours.iloc[:, 1:-1], theirs.iloc[:, 1:-1], rtol=0, atol=1e-10)
    page = (tmp_path / "study-results" / "report.html").read_text("utf-8")
    assert "BMC Bioinformatics 18:105" in page


def test_only_the_published_file_is_added(published):
    published.write_bytes(published.read_bytes()[:-1])
    for source in (None, published):
        with pytest.raises(InputError, match="checksum"):
            pacebridge.add_reference(NAME, source)
    published.unlink()
    with pytest.raises(InputError, match="Could not download"):
        pacebridge.add_reference(NAME)
    assert "added" not in set(pacebridge.list_references()["status"])


def test_a_misspelt_name_lists_the_names():
    with pytest.raises(InputError, match="blood-epic"):
        pacebridge.estimate_cells(BETAS, reference="bloood")
