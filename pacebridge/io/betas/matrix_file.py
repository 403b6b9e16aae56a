"""One file or frame of a cohort, turned so that probes are rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from os import PathLike
from statistics import fmean

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pacebridge.core.arrays import Bools
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.home import user_path
from pacebridge.core.notes import note
from pacebridge.io.betas.file_grids import open_file
from pacebridge.io.betas.frame_grids import array_grid, open_array, open_frame
from pacebridge.io.betas.grid import PREVIEW, Grid, some
from pacebridge.io.betas.probes import (
    Wanted,
    are_probes,
    is_probe,
    matcher,
    positions,
    restore_case,
)
from pacebridge.io.betas.records import BetaReading, Betas, Chunk
from pacebridge.io.betas.scales import FROM_SIGNALS, as_betas

_OTHER_MEASURE = re.compile(
    r"(?i)detection|(?:^|[ ._-])(?:p[ ._-]?val(?:ue)?s?|detp|intensity|signal[ ._]?[AB]"
    r"|(?:un)?methylated[ ._]?signal)(?:[._]*\d+)?$"
)
# The columns of Illumina's manifests, and of minfi's, sesame's and TCGA's annotation.
_ANNOTATION = re.compile(
    r"(?i)(chr|chrom|chromosome|seqnames|mapinfo|pos|position|start|end|strand|cpg_(chrm|beg|end))"
    r"(_(hg)?\d\d)?|genes?([ ._]?(name|symbol|id|type)s?)?|symbol|ilmnid|probe[ ._]?(id|type)"
    r"|genom(e_build|ic_coordinate)|coordinate_\d\d|(transcript|address[AB])_id|feature_type"
    r"|(ucsc_ref|ucsc_cpg|gencode|relation_to|regulatory_feature|infinium_design|probe_snp)\w*"
    r"|islands?_name|cgi_coordinate|color_channel|next_base|position_to_tss|enhancer|remarks?|comments?"
)
_SURE_BETA = re.compile(r"(?i)[ ._](?:AVG[ ._]Beta|Beta[ ._]?value)$")
_BETA = re.compile(r"(?i)[ ._-]Beta$")
_FEW_REPLICATES = 20


class Part:
    def __init__(
        self, item: object, origin: str, reading: BetaReading, expected: Collection[str] | None
    ) -> None:
        kept = user_path(item).absolute() if isinstance(item, str | PathLike) else item
        self._given = kept, origin, reading, expected
        grid, reading = _open(item, origin, reading)
        self.grid, self.origin = grid, grid.origin
        self._reading = reading.model_copy(update={"scale": "m"}) if grid.holds_m else reading
        if grid.columns.empty or not grid.first_rows():
            raise InputError(f"{self.origin} is empty. It needs a probe and a sample at least.")
        probes_in = reading.probes_in or _find_probes(grid, expected)
        self._guessed, self._probes_in_rows = probes_in is None, probes_in != "columns"

    def __reduce__(self) -> tuple[object, ...]:
        """It is pickled as what was given, so that a worker opens a file for itself."""
        return Part, self._given

    @property
    def _sample_side(self) -> "pd.Index[str]":
        return self.grid.columns if self._probes_in_rows else self.grid.rows

    @cached_property
    def _betas(self) -> dict[int, str]:
        """The positions on the samples' side that hold betas, and not other things, with names."""
        names = dict(enumerate(self._sample_side.tolist()))
        if isinstance(self._given[0], Betas):  # which has been through this once
            return names
        named = {at: name for at, name in names.items() if name or not self.grid.pads_columns}
        if sure := {at: name for at, name in named.items() if _SURE_BETA.search(name)}:
            return {at: _SURE_BETA.sub("", name) for at, name in sure.items()}
        kept = {
            at: name
            for at, name in named.items()
            if not (_OTHER_MEASURE.search(name) or _ANNOTATION.fullmatch(name))
        }
        if not kept:
            raise InputError(
                f"{self.origin} holds only signals, detection p-values or annotation, and no "
                f"betas. Give the betas. {FROM_SIGNALS}"
            )
        # By itself, a name such as TGF_beta may be a sample's own.
        if all(map(_BETA.search, kept.values())) and (
            len(kept) < len(named) or not any(name[-5] in "_-" for name in kept.values())
        ):
            return {at: _BETA.sub("", name) for at, name in kept.items()}
        return kept

    @cached_property
    def samples(self) -> "pd.Index[str]":
        names = pd.Index(list(self._betas.values()), dtype="str")
        self._check_named(names, "sample")
        return names

    def _check_named(self, names: "pd.Index[str]", kind: str) -> None:
        if (names == "").any():
            raise InputError(f"{self.origin} has a {kind} with no name. Name it, or remove it.")

    def estimate_probes(self) -> int:
        return self.grid.estimate_rows() if self._probes_in_rows else len(self.grid.columns)

    def estimate_values(self, wanted: Collection[str] | None) -> int:
        """About how many values `chunks` would give, without reading them."""
        probes = self.estimate_probes()
        samples = len(self.samples) if self._probes_in_rows else self.grid.estimate_rows()
        return samples * (probes if wanted is None else min(probes, len(wanted)))

    def chunks(self, wanted: Collection[str] | None, size: int) -> Iterator[Chunk]:
        if self._guessed and _find_probes(self.grid, wanted) == "columns":
            raise InputError(
                f"{self.origin} has the probes that are needed in its columns, under names that "
                f"are not Illumina's. Say so with {opt('probes_in')} columns."
            )
        if left_out := (self._sample_side != "").sum() - len(self.samples):
            names = list(filter(_ANNOTATION.fullmatch, self._sample_side.tolist()))
            note.dropped(
                f"Left out {left_out:,} series of detection p-values, signals or annotation"
                + (f", such as {name_some(names, 12)}." if names else ".")
            )
        tiles = self._by_probe if self._probes_in_rows else self._by_sample
        others: dict[str, None] = {}

        def are_illumina(names: "pd.Index[str]") -> Bools:
            if not (found := are_probes(names)).all():
                others.update(dict.fromkeys(names[~found].tolist()))
            return found

        every = are_illumina if self._is_illumina() else None
        chunks = tiles(every if wanted is None else matcher(wanted), size)
        for chunk in as_betas(self._unstacked(chunks), self._reading, self.origin):
            self._check_named(chunk.probes, "probe")
            yield chunk
        if "" in others and (self._probes_in_rows or not self.grid.pads_columns):
            self._check_named(pd.Index([""]), "probe")
        if names := [name for name in others if name]:
            note.dropped(
                f"Not read as probes, since they are not Illumina IDs: {name_some(names)}."
            )

    def _unstacked(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """A few probes may have replicates. If most do, they are other samples'."""
        watched, seen = None, Counter[str]()
        for chunk in chunks:
            if not chunk.first_sample:
                probes = pa.array(chunk.probes.array, pa.large_string())
                watched = watched or pa.array(set(_spread(chunk.probes)), pa.large_string())
                seen.update(probes.filter(pc.is_in(probes, watched)).to_pylist())
                repeated = [name for name, count in seen.items() if count > 1]
                if len(repeated) > max(_FEW_REPLICATES, len(watched) / 2):
                    raise InputError(
                        f"{self.origin} repeats most of its probes, such as "
                        f"{name_some(repeated, 3)}. If it holds several tables, give each as a "
                        "file of its own. If they are replicates, average them."
                    )
            yield chunk

    def _is_illumina(self) -> bool:
        """A table with samples in rows may have more phenotypes than probes."""
        names = self.grid.first_rows() if self._probes_in_rows else _spread(self.grid.columns)
        return fmean(map(is_probe, names)) >= 0.1

    def _by_probe(self, wanted: Wanted, size: int) -> Iterator[Chunk]:
        columns = np.array(list(self._betas))
        for values, probes, top, left in self.grid.tiles(wanted, columns, size, self._reading):
            yield Chunk(values, probes, some(self.samples, left, values.shape[1]), left, top)

    def _by_sample(self, wanted: Wanted, size: int) -> Iterator[Chunk]:
        headings = restore_case(self.grid.columns)
        columns = positions(headings, wanted)
        if self.grid.pads_columns:
            columns = columns[headings[columns] != ""]
        if not len(columns):
            return
        all_probes, rows = headings[columns], self.grid.rows[np.array(list(self._betas))]
        chosen = None if len(rows) == len(self.grid.rows) else lambda names: names.isin(rows)
        for values, _, top, left in self.grid.tiles(chosen, columns, size, self._reading):
            probes = some(all_probes, left, values.shape[1])
            yield Chunk(values.T, probes, some(self.samples, top, len(values)), top, left)


def _open(item: object, origin: str, reading: BetaReading) -> tuple[Grid, BetaReading]:
    """The grid, and how to read it, which its kind may settle."""
    if isinstance(item, Betas):
        grid = array_grid(origin, item.values, item.probes, item.samples)
        return grid, BetaReading(probes_in="rows")
    if isinstance(item, np.ndarray):
        return open_array(item, origin, reading), reading.model_copy(update={"probes_in": "rows"})
    if reading.probe_names or reading.sample_names:
        raise InputError(
            "probe_names and sample_names are for a bare numpy array. Leave them out, as files "
            "and frames have their own names."
        )
    if isinstance(item, str | PathLike):
        return open_file(user_path(item), reading), reading
    return open_frame(item, origin), reading


def _spread(names: "pd.Index[str]") -> list[str]:
    return names[:: len(names) // PREVIEW + 1].tolist()


def _find_probes(grid: Grid, expected: Collection[str] | None) -> str | None:
    """The side that has probe IDs, or None if neither shows any."""
    rows, columns = grid.first_rows(), grid.columns
    in_rows = fmean(map(is_probe, rows))
    in_columns = fmean(map(is_probe, _spread(columns)))
    if in_rows == in_columns and expected is not None:
        in_rows = fmean(matcher(expected)(pd.Index(rows, dtype="str")))
        in_columns = fmean(matcher(expected)(columns))
    if in_rows == in_columns:
        return None
    return "rows" if in_rows > in_columns else "columns"
