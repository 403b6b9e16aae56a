import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl

import pacebridge
from pacebridge.core.result import Result
from pacebridge.io.outputs.checksums import fingerprint


@dataclass
class Model:
    name: str
    weights: np.ndarray


def test_a_file_shows_only_its_last_name(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"abc")
    sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"  # FIPS 180-2
    assert fingerprint([tmp_path / "a.csv", "horvath", None]) == [
        {"file": "a.csv", "bytes": 3, "sha256": sha256},
        "horvath",
        None,
    ]


def test_a_folder_follows_its_files_names_and_content(tmp_path):
    seen = [fingerprint(tmp_path)]
    for name, text in (("a", "1"), ("a", "2"), ("b", "")):
        (tmp_path / name).write_text(text)
        assert fingerprint(tmp_path) not in seen
        seen.append(fingerprint(tmp_path))
    (tmp_path / ".DS_Store").write_text("x")
    assert fingerprint(tmp_path) == seen[-1]


def sources():
    values = np.arange(6.0).reshape(2, 3)
    frame = pd.DataFrame({"id": ["secret", "b"], "x": [1.0, 2.0]})
    long = np.zeros(5000)
    return [
        *(values, values.T, values.reshape(3, 2), np.nextafter(values, 9), values[:0]),
        *(np.array(["a", "bc"]), np.array(["ab", "c"])),
        *(pd.DataFrame(values), pd.DataFrame(values, index=["p", "q"])),
        *(frame, frame[::-1], frame.rename(columns={"x": "y"}), frame.assign(id=["secret", None])),
        *(frame.assign(id=pd.Categorical(frame["id"], order)) for order in (None, frame["id"])),
        *(frame.assign(id=ids) for ids in ([1, 2], [1, "b"], pd.to_datetime([1, 2]))),
        *(pl.from_pandas(frame), pl.from_pandas(frame).reverse()),
        *(Result("s", {"t": table}, {}, [], {}) for table in (frame, frame[:1])),
        *(Model("a", long), Model("b", long), Model("a", long + (np.arange(5000) == 2500))),
    ]


def test_any_change_shows_and_nothing_else_does():
    first, again = ([json.dumps(fingerprint(source)) for source in sources()] for _ in range(2))
    assert first == again
    assert len(set(first)) == len(first)
    assert "secret" not in "".join(first)


def test_the_layout_in_memory_does_not_count():
    values = np.arange(6.0).reshape(2, 3)
    assert fingerprint(values) == fingerprint(np.asfortranarray(values))


def test_a_series_with_other_labels_is_another_input():
    weights = pd.Series([0.5, 2.0], ["cg1", "cg2"])
    assert fingerprint(weights) != fingerprint(weights.set_axis(["cg2", "cg1"]))


def test_a_frame_of_people_is_known_by_the_columns_that_were_read():
    frame = pd.DataFrame({"y": [1, 3, 2, 5, 4, 9.0], "x": [1, 2, 3, 4, 5, 7], "unused": 0})
    frame["site"] = ["a", "ab", "b", "a", "ab", "b"]

    def checksum(table):
        return pacebridge.fit("lm(y ~ x + site)", table).provenance["inputs"]["table"]["xxh3"]

    sliced = pd.concat([frame[::-1], frame])[len(frame) :]
    assert checksum(frame) == checksum(frame.assign(unused=1)) == checksum(sliced)
    changed = [
        frame.assign(x=[1, 2, 3, 4, 5, 8]),
        frame.assign(site=["aa", "b", "b", "aa", "b", "b"]),
        frame.assign(site=["a", "ab", "b", "a", "ab", None]),
        *(frame.assign(site=pd.Categorical(frame["site"], ordered=way)) for way in (True, False)),
    ]
    assert len({checksum(table) for table in [frame, *changed]}) == len(changed) + 1


def test_of_a_large_matrix_in_memory_only_the_probes_that_are_scored_count():
    used = pacebridge.load_clock("horvath").fill
    others = pd.Series(0.5, [f"cg9{number:07}" for number in range(2000)])
    betas = pd.concat([used, others]).to_frame("chr.AVG_Beta")

    def scored(frame):
        result = pacebridge.score(frame, clock="horvath")
        assert result.table["sample"].tolist() == ["chr"]
        return result.provenance["inputs"]["betas"]["xxh3"]

    unused_changed, used_changed = betas.copy(), betas.copy()
    unused_changed.iloc[-1], used_changed.iloc[0] = 0.4, 0.4
    assert scored(betas) == scored(unused_changed) != scored(used_changed)
