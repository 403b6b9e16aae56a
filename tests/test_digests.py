"""A checksum that is started early is still that of the file as it is when it is asked for."""

import hashlib
import json
import subprocess
import sys

import pacebridge
from pacebridge.core import digests


def test_a_file_that_changes_after_the_start_is_hashed_again(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_PIECE", 2)
    (path := tmp_path / "betas.csv").write_bytes(b"before")
    digests.start_digest(path)
    path.write_bytes(b"and after")
    assert digests.digest(path) == hashlib.sha256(b"and after").hexdigest()


def test_no_input_is_hashed_for_a_table_that_keeps_no_provenance(cli, tmp_path, monkeypatch):
    hashed = []
    monkeypatch.setattr("pacebridge.io.outputs.checksums.digest", hashed.append)
    pacebridge.load_clock("horvath").fill.to_csv(path := tmp_path / "betas.csv")
    for output, count in (tmp_path / "scores.csv", 0), (tmp_path / "scores", 1):
        assert cli("score", path, "--clock", "horvath", "-o", output).status == 0
        assert len(hashed) == count


def test_a_command_records_the_checksum_of_a_large_input(tmp_path):
    betas = pacebridge.load_clock("horvath").fill.to_csv() + "unused,0.5\n" * 800_000
    (path := tmp_path / "betas.csv").write_bytes(content := betas.encode())
    command = ["score", path, "--clock", "horvath", "-o", tmp_path / "scores"]
    subprocess.run([sys.executable, "-m", "pacebridge", *command], check=True, capture_output=True)
    recorded = json.dumps(pacebridge.load(tmp_path / "scores").provenance["inputs"])
    assert len(content) > digests._PIECE
    assert hashlib.sha256(content).hexdigest() in recorded
