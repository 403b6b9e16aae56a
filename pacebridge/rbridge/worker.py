"""The process that hosts R. It may run under another Python, so it imports only rpy2.

Usage: python -I worker.py CHANNEL_FD BRIDGE_SCRIPT

A value crosses the channel as (R type, contents, attributes), with numbers as raw bytes.
"""

import os
import signal
import sys
import threading
from multiprocessing.connection import Connection
from typing import Any

Packed = tuple[str, Any, dict[str, Any]]
_KEPT_ATTRIBUTES = ("names", "levels", "class", "dim")


class R:
    def __init__(self) -> None:
        from rpy2 import rinterface
        from rpy2.rinterface_lib import embedded

        embedded.set_initoptions(("rpy2", "--quiet", "--no-save", "--no-restore", "--no-init-file"))
        rinterface.initr(interactive=False)
        self.api = rinterface
        self.base = rinterface.baseenv

    def unpack(self, packed: Packed) -> Any:
        kind, contents, attributes = packed
        if kind == "NULL":
            return self.api.NULL
        if kind == "list":
            value = self.api.ListSexpVector([self.unpack(item) for item in contents])
        elif kind == "character":
            gap = self.api.NA_Character
            value = self.api.StrSexpVector([gap if text is None else text for text in contents])
        elif not contents:
            value = self.base[kind](0)
        elif kind == "double":
            value = self.api.FloatSexpVector.from_memoryview(memoryview(contents).cast("d"))
        else:
            integers = self.api.IntSexpVector.from_memoryview(memoryview(contents).cast("i"))
            value = self.base[f"as.{kind}"](integers)
        for name, attribute in attributes.items():
            value = self.base["attr<-"](value, name, self.unpack(attribute))
        return value

    def pack(self, value: Any) -> Packed:
        kind = self.base["typeof"](value)[0]
        contents: Any
        if kind == "NULL":
            return kind, None, {}
        if kind == "list":
            contents = [self.pack(item) for item in value]
        elif kind == "character":
            texts = self.base["enc2utf8"](value)
            contents = [None if text is self.api.NA_Character else text for text in texts]
        else:
            flat = self.base["as.vector"](value) if "dim" in value.list_attrs() else value
            contents = flat.memoryview().tobytes() if len(value) else b""
        names = [name for name in value.list_attrs() if name in _KEPT_ATTRIBUTES]
        return kind, contents, {name: self.pack(value.do_slot(name)) for name in names}


def end_with_parent() -> None:
    """The parent holds our standard input open for as long as it lives, and never writes."""
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    lifeline = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=end_with_parent, daemon=True).start()
    channel = Connection(int(sys.argv[1]))
    r = R()
    r.base["source"](sys.argv[2])
    channel.send("ready")
    while True:
        function, arguments = channel.recv()
        answer = r.api.globalenv[function](*map(r.unpack, arguments))
        del arguments
        channel.send(r.pack(answer))
