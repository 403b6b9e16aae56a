import bz2
import gzip
import lzma
import threading
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from pacebridge.core.errors import InputError
from pacebridge.io.files import streams
from pacebridge.io.files.streams import open_stream, read_pieces, zstd

CONTENT = np.random.default_rng(0).bytes(20_000)
gzipped = partial(gzip.compress, mtime=0)
PACKERS = {
    "gzip": gzipped,
    "gzip in members": lambda content: gzipped(content[:777]) + gzipped(content[777:]),
    "gzip of gzip": lambda content: gzipped(gzipped(content)),
    "gzip of xz": lambda content: gzipped(lzma.compress(content)),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
}


@pytest.fixture(params=PACKERS)
def packed(request, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_BLOCK", 1000)
    (tmp_path / "file").write_bytes(PACKERS[request.param](CONTENT))
    return tmp_path / "file"


@pytest.mark.parametrize("size", [7, 1000, 10**6])
def test_reading_ahead_gives_every_byte_in_order(packed, size):
    with open_stream(packed, shown=True) as stream:
        assert b"".join(iter(partial(stream.read, size), b"")) == CONTENT
    assert b"".join(read_pieces(packed, 10 * size)) == CONTENT


def test_a_cut_that_is_met_ahead_of_the_reader_is_an_error(packed):
    packed.write_bytes(packed.read_bytes()[:-3])
    with pytest.raises(InputError, match="cut short"), open_stream(packed, shown=True) as stream:
        stream.read()
    with pytest.raises(InputError, match="cut short"):
        list(read_pieces(packed, 1000))


def test_stopping_early_leaves_no_thread(packed):
    before = set(threading.enumerate())
    with open_stream(packed, shown=True) as stream:
        assert stream.read(5) == CONTENT[:5]
    with closing(read_pieces(packed, 5)) as pieces:
        assert next(pieces) == CONTENT[:5]
    assert set(threading.enumerate()) <= before
