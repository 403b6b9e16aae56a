"""Standard output and error, which carry the same bytes on every system."""

import errno
import io
import sys


def use_utf8() -> None:
    """In a pipe or a file. A terminal keeps its encoding, and escapes what that cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if stream.isatty():
                stream.reconfigure(errors="backslashreplace")
            else:
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def send(text: str) -> None:
    """To standard output. If its reader has gone, the error is a BrokenPipeError on Windows too."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        if error.errno == errno.EINVAL:
            raise BrokenPipeError from error
        raise
