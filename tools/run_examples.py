"""Runs the examples of a page of the manual, and pastes in their output and figures.

    python tools/run_examples.py docs/tutorials/geo.md ...

| Block | Is |
|---|---|
| `python` | Run, with the names of the blocks before it. A `py` block is only shown |
| `toml` or `csv`, after a line that ends "as `NAME`:" | Saved under that name |
| `console` | Run, if its output is shown |
| `text`, with only a blank line before it | The output of the block above. `...` skips some |

A figure that the examples save, and the page shows, is copied to docs/images.
"""

import io
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from pacebridge.cli.main import main

BLOCK = re.compile(
    r"(?:as `(?P<file>[\w.-]+)`:\n\n)?^```(?P<language>\w+)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.M | re.S,
)


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


def commands(code: str) -> Iterator[list[str]]:
    """The arguments of each pacebridge command."""
    for line in code.replace("\\\n", " ").splitlines():
        if line.startswith("pacebridge "):
            yield shlex.split(re.split(r" [|>] ", line)[0], comments=True)[1:]


def run(text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Runs a page in the working folder, and gives each block that shows output, with its own."""
    names: dict[str, object] = {}
    for block in BLOCK.finditer(text):
        language, code = block["language"], block["code"]
        out, err = Terminal(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            if language == "python":
                exec(code, names)
            elif language == "console" and block["shown"] is not None:
                for arguments in commands(code):
                    assert main(arguments) == 0, err.getvalue()
            elif language in ("toml", "csv") and block["file"]:
                Path(block["file"]).write_text(code, "utf-8")
                continue
            else:
                continue
        if block["shown"] is not None:
            printed = out.getvalue() + (err.getvalue() if language == "console" else "")
            yield block, re.sub(r"\x1b\[[\d;]*m| +$", "", printed, flags=re.M)


def paste(page: Path) -> None:
    """Output that was shortened with `...` is left to its author."""
    text = page.read_text("utf-8")
    with TemporaryDirectory() as folder, chdir(folder):
        for block, printed in reversed(list(run(text))):
            if "..." not in block["shown"].split():
                text = text[: block.start("shown")] + printed + text[block.end("shown") :]
        for image in re.findall(r"!\[.*?\]\((.*?)\)", text, re.S):
            for saved in Path().glob(Path(image).name):
                shutil.copy(saved, page.parent / image)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        paste(Path(name).absolute())
