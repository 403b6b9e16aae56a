"""Each stated limit, at its real value, in a process that has little memory and time to spare."""

import gzip
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest

from pacebridge.io.files import limits
from tests.io.open_document import write_ods

CAPPED = """
import resource, sys
from pacebridge.core.errors import InputError
from pacebridge.io.reading import TableReading
from pacebridge.io.tables.table import read_table
resource.setrlimit(resource.RLIMIT_DATA, (800 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        read_table(path, TableReading())
    except InputError as error:
        print(error)
"""


def write_oversized(folder):
    """Yield each file's name, with what its refusal must say."""
    megabyte = gzip.compress(b"1,2\n" * (limits.MEGABYTE // 4))
    (folder / "long.csv.gz").write_bytes(megabyte * 4000)
    yield "long.csv.gz", f"{limits.TEXT_BYTES:,} bytes of text"

    (folder / "line.csv.gz").write_bytes(gzip.compress(b"1," * limits.MEGABYTE) * 2000)
    yield "line.csv.gz", f"{limits.LINE_BYTES:,} bytes in one line"

    (folder / "wide.csv").write_text(("a," * limits.COLUMNS + "a\n") * 2)
    yield "wide.csv", f"{limits.COLUMNS:,} columns"

    (folder / "sparse.csv").write_text("a," * 20_000 + "a\n" + "1\n" * 20_000)
    yield "sparse.csv", f"{limits.CELLS:,} cells"

    (folder / "cell.csv").write_text('a,b\n1,"' + "x" * 200_000 + '"\n')
    yield "cell.csv", "131,072 characters"

    nulls = pl.Series([None] * 2_100_000, dtype=pl.Boolean)
    pl.DataFrame({f"x{n}": nulls for n in range(100)}).write_parquet(folder / "nulls.parquet")
    yield "nulls.parquet", f"{limits.CELLS:,} cells"

    with (
        zipfile.ZipFile(folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range(limits.WORKBOOK_BYTES // limits.MEGABYTE + 1):
            member.write(bytes(limits.MEGABYTE))
    with zipfile.ZipFile(folder / "packed.xlsx", "a") as book:
        book.writestr("[Content_Types].xml", "")
    yield "packed.xlsx", f"{limits.WORKBOOK_BYTES:,} bytes when unpacked"

    book = openpyxl.Workbook()
    book.active["XFD1"] = "far"
    for row in range(1, 2000):
        book.active.cell(row, 1, row)
    book.save(folder / "corner.xlsx")
    yield "corner.xlsx", f"{limits.WORKBOOK_CELLS:,} cells"

    stored = Path(__file__).with_name("people.xls").read_bytes()
    for record, near, far in (
        (b"\0\2\x0e\0", struct.pack("<2I2H", 0, 4, 0, 4), struct.pack("<2I2H", 0, 2**16, 0, 256)),
        (b"\xfd\0\x0a\0", struct.pack("<2H", 3, 1), struct.pack("<2H", 2**16 - 1, 255)),
    ):  # the sheet's extent, and one of its cells
        stored = stored.replace(record + near, record + far)
    (folder / "corner.xls").write_bytes(stored)
    yield "corner.xls", f"{limits.XLS_CELLS:,} cells"

    (folder / "blank.csv.gz").write_bytes(gzip.compress(b"\n" * 20 * limits.MEGABYTE))
    yield "blank.csv.gz", "empty, as far as line 100,000"

    pd.DataFrame({"x": [1.0]}).to_stata(folder / "false.dta", version=118)
    rows = (b"<N>" + struct.pack("<Q", count) for count in (1, 10**9))
    (folder / "false.dta").write_bytes((folder / "false.dta").read_bytes().replace(*rows))
    yield "false.dta", f"{limits.CELLS:,} cells"

    pyreadstat.write_sav(pd.DataFrame({"x": [1.0]}), folder / "false.sav", compress=True)
    stored = (folder / "false.sav").read_bytes()
    (folder / "false.sav").write_bytes(stored[:80] + struct.pack("<i", 10**9) + stored[84:])
    yield "false.sav", f"{limits.CELLS:,} cells"

    pl.DataFrame({f"x{n}": nulls for n in range(100)}).write_ipc(
        folder / "nulls.feather", compression="zstd"
    )
    yield "nulls.feather", f"{limits.CELLS:,} cells"

    write_ods(folder / "repeated.ods", [[1.0] * 90], repeats=1_000_000)
    yield "repeated.ods", f"{limits.WORKBOOK_CELLS:,} cells"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")
def test_each_limit_is_refused_within_the_caps(tmp_path):
    expected = dict(write_oversized(tmp_path))
    command = [sys.executable, "-c", CAPPED, *expected]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    for message, (name, cause) in zip(finished.stdout.splitlines(), expected.items(), strict=True):
        assert name in message
        assert cause in message
