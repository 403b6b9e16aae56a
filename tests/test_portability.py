"""What differs on Windows and macOS, as far as any system can imitate it."""

import ast
import errno
import io
import sys
from contextlib import nullcontext
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import pacebridge
from pacebridge.cli.main import main
from pacebridge.cli.streams import send
from pacebridge.core.errors import InputError
from pacebridge.io.outputs import atomic, windows
from pacebridge.io.outputs.atomic import atomic_folder, check_destination
from pacebridge.numerics.r_mean import accurate_mean

PACKAGE = Path(pacebridge.__file__).parent


@pytest.fixture
def as_windows(monkeypatch):
    monkeypatch.setattr(windows, "IS_WINDOWS", True)
    monkeypatch.setattr(windows, "_PAUSES", (0, 0))
    monkeypatch.setattr(atomic, "_exchange", lambda *_: False)
    monkeypatch.setattr(Path, "is_mount", None)


def save(folder, text):
    with atomic_folder(folder, "done") as draft:
        (draft / "done").write_text(text)


def leaves_text_to_the_system(call):
    """Windows would use its own code page, and write CRLF."""
    name = getattr(call.func, "attr", getattr(call.func, "id", None))
    given = {keyword.arg for keyword in call.keywords}
    words = [one.value for one in call.args if isinstance(one, ast.Constant)]
    has_encoding = "encoding" in given or "utf-8" in words
    if name == "read_text" and isinstance(call.func, ast.Attribute):
        return not has_encoding
    if name == "write_text" or (name == "open" and {"w", "a", "x"} & set(words)):
        return not (has_encoding and "newline" in given)
    return name == "open" and ("r" in words or not call.args) and not has_encoding


def test_no_file_is_read_or_written_in_the_systems_own_way():
    found = [
        f"{file.relative_to(PACKAGE)}:{node.lineno}"
        for file in PACKAGE.rglob("*.py")
        if file.parent.name != "rbridge"  # which refuses to run on Windows
        if "open(" in (source := file.read_text("utf-8")) or "_text(" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and leaves_text_to_the_system(node)
    ]
    assert not found, "State encoding= and newline=, or use bytes."


def test_a_pipe_carries_utf8_and_line_feeds(tmp_path, monkeypatch):
    (file := tmp_path / "t.csv").write_bytes("TNF-α,age\n1,40\n2,50\n4,60\n3,70\n".encode())
    pipes = [io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n") for _ in range(2)]
    monkeypatch.setattr(sys, "stdout", pipes[0])
    monkeypatch.setattr(sys, "stderr", pipes[1])
    assert main(["age-trend", str(file), "--scores", "TNF-α", "--age", "age"]) == 0
    assert main(["age-trend", str(file), "--scores", "IL-1β", "--age", "age"]) == 2
    out, err = (pipe.detach().getvalue().decode() for pipe in pipes)
    assert "\nTNF-α," in out
    assert "IL-1β" in err
    assert "\r" not in out


def test_a_closed_pipe_is_known_by_windows_name_for_it(monkeypatch):
    class Closed:
        def write(self, text):
            raise OSError(errno.EINVAL, "Invalid argument")

    monkeypatch.setattr(sys, "stdout", Closed())
    with pytest.raises(BrokenPipeError):
        send("table")


def test_a_pattern_that_the_shell_left_is_expanded(cli, tmp_path):
    (clock := tmp_path / "toy.csv").write_text("probe,weight\nIntercept,1\ncg00000001,2\n")
    for plate, beta in (("b", 0.25), ("a", 0.5)):
        (tmp_path / f"plate-{plate}.csv").write_text(f"probe,{plate}\ncg00000001,{beta}\n")
    printed = cli("score", tmp_path / "plate-*.csv", "--clock", clock).out
    assert [row.split(",")[:3] for row in printed.split()[1:]] == [
        ["a", "toy", "2.0"],
        ["b", "toy", "1.5"],
    ]
    assert "absent-*.csv" in cli("score", tmp_path / "absent-*.csv", "--clock", clock).err


@pytest.mark.parametrize("name", ["nul", "AUX.csv", "com1/a.csv", "at 12:30.csv", "why?"])
def test_names_that_windows_cannot_store_are_refused(as_windows, tmp_path, name):
    check_destination(tmp_path / "control/auxiliary.csv", [])
    with pytest.raises(InputError, match="Windows"):
        check_destination(tmp_path / name, [])


@pytest.mark.parametrize(("refusals", "kept"), [(2, "new"), (99, "old")])
def test_a_folder_in_use_is_waited_for_or_left_whole(
    as_windows, tmp_path, monkeypatch, refusals, kept
):
    save(out := tmp_path / "out", "old")
    replace, pending = Path.replace, list(range(refusals))

    def replace_unless_open(source, target):
        if source == out and pending:
            pending.pop()
            error = PermissionError(errno.EACCES, "Access is denied")
            error.winerror = 5
            raise error
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    with pytest.raises(InputError, match="such as Excel") if kept == "old" else nullcontext():
        save(out, "new")
    assert (out / "done").read_text() == kept
    assert list(tmp_path.iterdir()) == [out]


def test_a_folder_that_a_file_browser_has_visited_is_still_empty(tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "desktop.ini").write_text("theirs")
    save(out, "new")
    assert (out / "desktop.ini").read_text() == "theirs"


def test_a_formulas_mean_is_correctly_rounded_without_a_long_double():
    random = np.random.default_rng(1)
    for size in (3, 10, 77, 1000):
        for values in (random.normal(50, 30, size).round(1), np.full(size, 0.1)):
            assert accurate_mean(values) == float(sum(map(Fraction, values)) / size)
    assert accurate_mean(np.array([1, np.inf])) == np.inf
