"""Reads the betas that pass the probe filters, and the sample sheet's raw columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pacebridge.clocks.failed_arrays import failed_arrays, first_by_name
from pacebridge.core.counts import counted
from pacebridge.core.errors import InputError, name_some, opt
from pacebridge.core.notes import note
from pacebridge.io.betas import Betas, cut_suffix, open_betas
from pacebridge.io.betas.probes import is_probe, mostly_probes
from pacebridge.io.columns.ages import is_named_age
from pacebridge.io.tables.join import match_samples
from pacebridge.io.tables.person_columns import check_people, note_repeated_people
from pacebridge.io.tables.table import Table, read_table
from pacebridge.models.days import with_days
from pacebridge.models.fit_input import with_contrasts
from pacebridge.models.numbered_batches import refuse_numbered_batches
from pacebridge.models.stage_terms import model_terms
from pacebridge.training.train_options import TrainOptions


@dataclass(frozen=True)
class TrainingData:
    betas: Betas
    samples: pd.DataFrame
    """The samples that the sheet has, in the matrix's order. The first column names them."""


def read(options: TrainOptions) -> TrainingData:
    sheet = read_table(options.samples, options, "sample sheet")
    columns = _columns(sheet, options)
    wanted = _wanted(options)
    excluded = frozenset().union(*_lists(options.exclude_probes, options))
    source = open_betas(options.betas, options, wanted)
    rows = match_samples(source.samples, sheet, options.sample)
    samples = columns.iloc[rows[rows >= 0]].reset_index(drop=True)
    samples.insert(0, "(sample)", source.samples[rows >= 0])

    betas = source.read(None if wanted is None else wanted - excluded)
    kept = np.array([cut_suffix(probe) not in excluded for probe in betas.probes.tolist()], bool)
    if (in_sheet := betas.probes.str.casefold().isin(columns.columns.str.casefold())).any():
        note.dropped(
            f"Columns of the sample sheet, and so not probes: {name_some(betas.probes[in_sheet])}."
        )
        kept &= ~in_sheet
    if not kept.all():
        betas = Betas(betas.values[kept], betas.probes[kept], betas.samples)
    if len(betas.probes) < 2:
        raise InputError(
            f"{source.origin} has {counted(len(betas.probes), 'probe(s) that passes/pass')} the "
            "filters, and a clock needs 2 at least. Check that the lists and the matrix use the "
            "same probe IDs."
        )
    if wanted is not None or excluded:
        note.info(f"{len(betas.probes):,} probes of the matrix passed the probe filters.")
    if not options.as_published:
        _refuse_failed(betas, samples, options.outcome)
    return TrainingData(betas, samples)


def _refuse_failed(betas: Betas, samples: pd.DataFrame, outcome: str) -> None:
    used = betas.samples.isin(samples["(sample)"][samples[outcome].notna()])
    failed = failed_arrays(betas.values[first_by_name(betas.probes)][:, used], len(betas.probes))
    if failed.any():
        raise InputError(
            f"{counted(failed.sum(), 'the sample(s) is/are', of=len(failed))} unlike methylation "
            f"data, and would spoil the clock: {name_some(betas.samples[used][failed])}. `qc` says "
            "why. Correct the betas, or remove such samples from the sheet."
        )


def _columns(sheet: Table, options: TrainOptions) -> pd.DataFrame:
    terms = model_terms(sheet.columns, [], options.covariates)
    covariates = terms.columns
    if sheet.find(options.outcome) in covariates:
        raise InputError(f"The outcome {options.outcome!r} cannot also be a covariate.")
    typed = {name: sheet.typed(name) for name in covariates}
    columns = with_days(
        with_contrasts({options.outcome: sheet.numbers(options.outcome), **typed}), covariates
    )
    refuse_numbered_batches(terms.terms.variables, columns)
    for name in columns.select_dtypes("number"):
        if is_named_age(str(name)):
            columns[name] = sheet.ages(str(name))
    person = options.id or ("id" if sheet.has("id") else None)
    if not (person or options.group):
        note_repeated_people(sheet)
    for label in (options.group, person):
        if label is not None and label not in columns:
            columns[label] = sheet.labels(label)
    if person is not None:
        check_people(sheet, columns[person], columns[[options.outcome]])
    if options.shifted_by is not None and options.shifted_by not in columns:
        columns[options.shifted_by] = sheet.sex(options.shifted_by)
    return columns


def _wanted(options: TrainOptions) -> frozenset[str] | None:
    lists = list(_lists(options.probes, options))
    if options.reliability is not None:
        table = read_table(options.reliability, options, "reliability table")
        probes = table.as_written(_probe_column(table)).map(cut_suffix, na_action="ignore")
        icc = table.numbers(options.icc).groupby(probes).mean()
        lists.append(frozenset(icc.index[icc >= options.min_icc]))
    elif options.min_icc != TrainOptions.model_fields["min_icc"].default:
        raise InputError(
            f"{opt('min_icc')} needs a table of the probes' reliability: give {opt('reliability')}."
        )
    return frozenset.intersection(*lists) if lists else None


def _lists(given: object, options: TrainOptions) -> Iterator[frozenset[str]]:
    """The probes of each list, which is a table, a file with a probe a line, or the IDs."""
    if isinstance(given, pd.Series | pd.Index | np.ndarray | set | frozenset):
        yield frozenset(cut_suffix(str(probe)) for probe in given)
    elif not isinstance(given, list | tuple):
        if given is not None:
            table = read_table(given, options, "probe list")
            column = _probe_column(table)
            # In a list without a header, the column's name is the first probe.
            yield frozenset(map(cut_suffix, [column, *table.as_written(column).dropna()]))
    elif all(isinstance(item, str) for item in given) and mostly_probes(given):
        yield from _lists(set(given), options)
    else:
        for item in given:
            yield from _lists(item, options)


def _probe_column(table: Table) -> str:
    if table.has("probe"):
        return table.find("probe")
    for column in table.columns:
        if is_probe(column) or mostly_probes(table.as_written(column).dropna().tolist()[:100]):
            return column
    if len(table.columns) > 1:
        raise InputError(f"No column of {table.origin} holds probe IDs. Name theirs 'probe'.")
    return table.columns[0]
