"""Real keywords and docstrings for editors. `make generated` writes this file."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal

import pandas as pd
import polars as pl
from numpy.typing import NDArray

from pacebridge.api import load as load
from pacebridge.clocks.adding import add_clock as add_clock
from pacebridge.clocks.adding import add_clocks as add_clocks
from pacebridge.clocks.catalogue import clock_probes as clock_probes
from pacebridge.clocks.catalogue import export_clock as export_clock
from pacebridge.clocks.catalogue import list_clocks as list_clocks
from pacebridge.clocks.catalogue import load_clock as load_clock
from pacebridge.clocks.clock import Clock as Clock
from pacebridge.clocks.named_references import add_reference as add_reference
from pacebridge.clocks.named_references import list_references as list_references
from pacebridge.clocks.simulate_series import simulate_series as simulate_series
from pacebridge.core.errors import FitError as FitError
from pacebridge.core.errors import InputError as InputError
from pacebridge.core.errors import PacebridgeError as PacebridgeError
from pacebridge.core.errors import RMissingError as RMissingError
from pacebridge.core.result import Result as Result
from pacebridge.datasets import dataset as dataset
from pacebridge.epm.epm_panels import plot_epm_fits as plot_epm_fits
from pacebridge.epm.simulate_epm import simulate_epm as simulate_epm
from pacebridge.models.fitted import Fit as Fit
from pacebridge.pace.simulate_biomarkers import simulate_biomarkers as simulate_biomarkers
from pacebridge.parity.compare import compare as compare
from pacebridge.parity.verify import ParityError as ParityError
from pacebridge.study.examples import init_study as init_study
from pacebridge.study.examples import run_demo as run_demo
from pacebridge.study.export import export_r as export_r
from pacebridge.study.runner import run_study as run_study
from pacebridge.study.runner import verify_study as verify_study
from pacebridge.study.saved_study import load_studies as load_studies
from pacebridge.study.saved_study import write_report as write_report
from pacebridge.study.simulate_study import simulate_study as simulate_study
from pacebridge.training.simulate_methylation import simulate_methylation as simulate_methylation
from pacebridge.validation.simulate_trial import simulate_trial as simulate_trial

_Path = str | PathLike[str]
_Table = _Path | pd.DataFrame | pl.DataFrame | Result
_Betas = _Path | pd.DataFrame | pl.DataFrame | NDArray[Any] | Iterable[Any]
_Sheet = _Table
_Model = _Table
_Clock = _Table | Clock | Iterable[_Table | Clock]

__version__: str

def qc(
    betas: _Betas,
    *,
    as_published: bool = False,
    samples: _Sheet | None = None,
    sample: str | None = None,
    id: str | None = None,
    sex: str | None = None,
    reference: _Table | None = None,
    min_correlation: float = 0.3,
    max_missing: float = 0.1,
    jobs: int | None = None,
    scheduler: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    scale: Literal["beta", "percent", "m"] = "beta",
    probes_in: Literal["rows", "columns"] | None = None,
    probe_names: str | Iterable[str] = (),
    sample_names: str | Iterable[str] = (),
    female: str | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Check each methylation sample: missing values, its profile, its sex and its identity.

    `flags` is empty for a sound sample, and `passed` is then 1. What the probes cannot show is
    "not checked". The table `pairs` lists the samples that have the same DNA.

    Parameters
    ----------
    betas
        The beta matrix, or several files of one cohort.
    as_published
        Follow the authors' procedure. For this stage, that is the default too.
    samples
        A sample sheet, with the recorded sexes and the person that each sample came from.
    sample
        The sheet's column of sample names; by default the one that holds them.
    id
        The sheet's column of people; `id` by default. One person's samples are not duplicates.
    sex
        The sheet's column of sexes; `sex` or `female` by default.
    reference
        The tissue's typical betas: a column of probes and one of betas. By default adult blood.
    min_correlation
        The correlation with the reference that a sample needs. Other tissues pass the default.
    max_missing
        The share of its file's probes that a sample may lack.
    jobs
        Cores to use; all by default.
    scheduler
        Address of a running Dask scheduler to send the work to.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    scale
        What the matrix holds: betas from 0 to 1, percentages, or M-values.
    probes_in
        Where the matrix has its probes. By default the probe IDs show it.
    probe_names
        The probe IDs of a bare numpy array.
    sample_names
        The sample names of a bare numpy array. By default they are sample_1, sample_2 and so on.
    female
        The code for women, where the sheet has codes such as 1 and 2.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `samples`: Each sample's `flags` (empty if it is sound), `passed` and `predicted_sex`.
        - `pairs`: Each two samples that have the same DNA.
        - `checks`: For each flag, the samples that were checked and flagged.

    Examples
    --------
    >>> import pacebridge
    >>> import pandas as pd
    >>> betas = pd.read_csv(pacebridge.dataset("gse74193_betas"), index_col=0).iloc[:, :40]
    >>> result = pacebridge.qc(betas.assign(copy=betas.iloc[:, 0]))
    >>> result.table.query("passed == 0")[["sample", "flags"]]
            sample      flags
    0   GSM1914004  duplicate
    40        copy  duplicate
    """

def score(
    betas: _Betas,
    *,
    as_published: bool = False,
    clock: _Clock,
    samples: _Sheet | None = None,
    sample: str | None = None,
    age: str | None = None,
    sex: str | None = None,
    adjust: str | Iterable[str] = (),
    impute: Literal["cohort", "per_sample"] | None = None,
    fill: _Table | None = None,
    calibrate: _Table | None = None,
    min_coverage: float | None = None,
    normalised: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    scale: Literal["beta", "percent", "m"] = "beta",
    probes_in: Literal["rows", "columns"] | None = None,
    probe_names: str | Iterable[str] = (),
    sample_names: str | Iterable[str] = (),
    female: str | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Score methylation samples with epigenetic clocks.

    A score that is missing or doubtful has the reason in `status`. The table `probes` lists the
    missing probes and their fill values, and `by_sample` has one column of scores for each clock.

    Parameters
    ----------
    betas
        The beta matrix, or several files of one cohort.
    as_published
        Follow the authors' packages: replace a scoring probe that many samples lack in every
        sample, normalise for a trained clock even if it was trained on raw betas, and keep doubtful
        samples in cohort means, residuals and `by_sample`.
    clock
        A name from `pacebridge clocks list`, `all` for every bundled and added clock, a model's
        .rda file, a table of weights or a trained clock. For several, the betas are read only once.
    samples
        A sample sheet, for differences from age, residuals, and clocks that need age and sex.
    sample
        The sheet's column of sample names; by default the one that holds them.
    age
        The sheet's column of ages; `age` by default.
    sex
        The sheet's column of sexes, read only if a clock needs it; `sex` or `female` by default.
    adjust
        What the residuals are adjusted for beside age, such as the sheet's cell fractions or batch:
        a column, or a term of an R formula.
    impute
        Fill missing betas from the other samples (cohort), or from the clock's reference only
        (per_sample). By default cohort, but per_sample for a trained clock, as in training.
    fill
        Reference betas for the probes that a clock has no value of its own for: `blood`, or a table
        of probes and betas.
    calibrate
        Calibrate the betas for horvath and knight, as their authors did, to a gold standard:
        `horvath-gold`, or a table of probes and betas.
    min_coverage
        The share of a clock's probes that a sample needs for a score; by default the clock's
        published threshold. A low value also lowers the `weight_coverage` that a score needs.
    normalised
        Add the table `normalised`: the betas as each clock used them, filled and normalised.
    jobs
        Cores to use; all by default.
    scheduler
        Address of a running Dask scheduler to send the work to.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    scale
        What the matrix holds: betas from 0 to 1, percentages, or M-values.
    probes_in
        Where the matrix has its probes. By default the probe IDs show it.
    probe_names
        The probe IDs of a bare numpy array.
    sample_names
        The sample names of a bare numpy array. By default they are sample_1, sample_2 and so on.
    female
        The code for women, where the sheet has codes such as 1 and 2.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `scores`: Each sample's `score` by each clock, with its `coverage` and `status`.
        - `probes`: The probes that were absent or missing, and what filled them.
        - `clocks`: Each clock's rules, unit, citation and number of samples scored.
        - `by_sample`: A row for each sample and a column for each clock, ready for a model.
        - `normalised`: With `normalised`: the betas as each clock used them.

    Examples
    --------
    >>> import pacebridge
    >>> betas = pacebridge.load_clock("horvath").fill.to_frame("typical blood")
    >>> result = pacebridge.score(betas, clock="horvath")
    >>> result.table[["sample", "score", "status"]].round(1)
              sample  score status
    0  typical blood   38.5     ok
    """

def estimate_cells(
    betas: _Betas,
    *,
    as_published: bool = False,
    reference: _Table = "blood",
    method: Literal["cp", "rpc"] = "cp",
    total: Literal["free", "at_most_one", "one"] = "free",
    min_coverage: float = 0.8,
    max_rmse: float = 0.15,
    jobs: int | None = None,
    scheduler: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    scale: Literal["beta", "percent", "m"] = "beta",
    probes_in: Literal["rows", "columns"] | None = None,
    probe_names: str | Iterable[str] = (),
    sample_names: str | Iterable[str] = (),
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Estimate each sample's cell fractions from a reference of purified cells.

    `rmse` is the root mean square of what the mixture leaves unexplained.

    Parameters
    ----------
    betas
        The beta matrix, or several files of one cohort.
    as_published
        Follow the authors' procedure. For this stage, that is the default too.
    reference
        A name from `pacebridge references list`, or a table with a row for each probe and a column
        of mean betas for each cell type.
    method
        Houseman's constrained projection, or EpiDISH's robust partial correlations.
    total
        What the fractions must add up to. With rpc they always add up to 1.
    min_coverage
        The share of the reference's probes that a sample must have.
    max_rmse
        A sample whose `rmse`, the error of its fitted mixture, is above this gets no fractions.
    jobs
        Cores to use; all by default.
    scheduler
        Address of a running Dask scheduler to send the work to.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    scale
        What the matrix holds: betas from 0 to 1, percentages, or M-values.
    probes_in
        Where the matrix has its probes. By default the probe IDs show it.
    probe_names
        The probe IDs of a bare numpy array.
    sample_names
        The sample names of a bare numpy array. By default they are sample_1, sample_2 and so on.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `fractions`: Each sample's fraction of each cell type, with `rmse` and `status`.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_methylation(3)  # simulated
    >>> result = pacebridge.estimate_cells(cohort.betas, reference=cohort.cell_reference)
    >>> result.table.iloc[:, :7].round(2)
         sample   Neu  CD4T  CD8T  Mono    NK  Bcell
    0  sim00001  0.58  0.15  0.12  0.10  0.04   0.02
    1  sim00002  0.53  0.13  0.03  0.08  0.13   0.10
    2  sim00003  0.47  0.24  0.13  0.13  0.01   0.02
    """

def fit_epm(
    betas: _Betas,
    samples: _Sheet,
    *,
    as_published: bool = False,
    age: str,
    id: str | None = None,
    min_coverage: float = 0.5,
    seed: int = 1,
    sites: int = 1000,
    select: Literal["pearson", "covariance", "variance"] = "pearson",
    site_list: _Table | None = None,
    folds: int | None = None,
    permutations: int = 199,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    scale: Literal["beta", "percent", "m"] = "beta",
    probes_in: Literal["rows", "columns"] | None = None,
    probe_names: str | Iterable[str] = (),
    sample_names: str | Iterable[str] = (),
    sample: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Fit the Epigenetic Pacemaker: each sample's epigenetic age, and its trend with age.

    Parameters
    ----------
    betas
        The beta matrix, in one file or several.
    samples
        The sample sheet. A GEO series matrix is its own sample sheet.
    as_published
        Fit trends to the same samples that chose the sites, name the best by AIC alone, and give
        the paper's p-values. This finds trends in noise.
    age
        The column of chronological ages. Ages before birth are negative.
    id
        The column that identifies a person with several samples; by default `id`, if it exists.
    min_coverage
        The share of the samples that a site needs, and of the sites that a sample needs.
    seed
        Seed of the random draws.
    sites
        How many sites to select.
    select
        Rank sites by their absolute correlation or covariance with age, or by their variance.
    site_list
        Use these sites, and select none: a file of probe IDs, or a table with a column `probe`.
    folds
        Cross-validate in this many folds, selecting sites inside each; 0 for none. By default 5
        where sites are selected on age, and the trends then rest on the held-out ages.
    permutations
        Permutations in the test of the pacemaker against the molecular clock; 0 for none.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    scale
        What the matrix holds: betas from 0 to 1, percentages, or M-values.
    probes_in
        Where the matrix has its probes. By default the probe IDs show it.
    probe_names
        The probe IDs of a bare numpy array.
    sample_names
        The sample names of a bare numpy array. By default they are sample_1, sample_2 and so on.
    sample
        The column of sample names; by default, the one that holds the matrix's names.
    jobs
        Cores to use; all by default.
    scheduler
        Address of a running Dask scheduler to send the work to.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `samples`: Each sample's `epigenetic_age`, held-out `cv_age` and `acceleration`.
        - `sites`: Each site's `rate` and `start`, the best site first.
        - `trends`: Five curves of epigenetic age on age, of which one may be marked `best`.
        - `tests`: The tests of a trend, of a bend, of slowing, and against the molecular clock.
        - `permutations`: The statistic of each permutation.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_epm(100, 50)  # simulated, with ageing that slows
    >>> result = pacebridge.fit_epm(cohort.betas, cohort.samples, age="age")
    >>> result["tests"][["test", "p_value"]].round(3)
                   test  p_value
    0  likelihood_ratio    0.005
    1       permutation    0.005
    2      mann_kendall    0.002
    3         quadratic    0.002
    4            signal    0.000
    """

def predict_epm(
    betas: _Betas,
    *,
    as_published: bool = False,
    model: _Model,
    min_coverage: float = 0.5,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    scale: Literal["beta", "percent", "m"] = "beta",
    probes_in: Literal["rows", "columns"] | None = None,
    probe_names: str | Iterable[str] = (),
    sample_names: str | Iterable[str] = (),
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Give new samples their epigenetic ages, from a fitted Epigenetic Pacemaker.

    Parameters
    ----------
    betas
        The beta matrix, in one file or several.
    as_published
        Give an age even to a sample that is unlike methylation data.
    model
        The result of `epm`, the folder that it was saved in, or a table of probe, rate and start.
    min_coverage
        The share of the model's sites that a sample needs.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    scale
        What the matrix holds: betas from 0 to 1, percentages, or M-values.
    probes_in
        Where the matrix has its probes. By default the probe IDs show it.
    probe_names
        The probe IDs of a bare numpy array.
    sample_names
        The sample names of a bare numpy array. By default they are sample_1, sample_2 and so on.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `samples`: Each sample's `epigenetic_age` and `coverage`.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_epm(100, 50)  # simulated
    >>> model = pacebridge.fit_epm(cohort.betas.iloc[:, 2:], cohort.samples, age="age")
    >>> pacebridge.predict_epm(cohort.betas.iloc[:, :2], model=model).table.round(1)
              sample  epigenetic_age  coverage
    0  simulated_001            57.7       1.0
    1  simulated_002            87.0       1.0
    """

def compare_epm_clocks(
    betas: _Betas,
    samples: _Sheet,
    *,
    as_published: bool = False,
    age: str,
    id: str | None = None,
    min_coverage: float = 0.5,
    seed: int = 1,
    clock: _Clock = ("horvath", "hannum"),
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    scale: Literal["beta", "percent", "m"] = "beta",
    probes_in: Literal["rows", "columns"] | None = None,
    probe_names: str | Iterable[str] = (),
    sample_names: str | Iterable[str] = (),
    sample: str | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Compare the Epigenetic Pacemaker with clocks, by fitting it to each clock's own sites.

    Parameters
    ----------
    betas
        The beta matrix, in one file or several.
    samples
        The sample sheet. A GEO series matrix is its own sample sheet.
    as_published
        Name each best trend by AIC alone, without testing for a trend or for a bend.
    age
        The column of chronological ages. Ages before birth are negative.
    id
        The column that identifies a person with several samples; by default `id`, if it exists.
    min_coverage
        The share of the samples that a site needs, and of the sites that a sample needs.
    seed
        Seed of the random draws.
    clock
        A clock, by name or path, as for `score`.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    scale
        What the matrix holds: betas from 0 to 1, percentages, or M-values.
    probes_in
        Where the matrix has its probes. By default the probe IDs show it.
    probe_names
        The probe IDs of a bare numpy array.
    sample_names
        The sample names of a bare numpy array. By default they are sample_1, sample_2 and so on.
    sample
        The column of sample names; by default, the one that holds the matrix's names.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `comparison`: How closely the pacemaker and each clock agree, in ages and in weights.
        - `samples`: Each sample's `epigenetic_age` beside the clock's `score`.
        - `sites`: Each site's `rate` and `start` beside the clock's `weight`.
        - `trends`: Five curves on age, for each clock and measure.
        - `tests`: The tests of a trend and of a bend, for each clock and measure.

    Examples
    --------
    >>> import pacebridge
    >>> blood = pacebridge.load_clock("hannum").fill
    >>> cohort = pacebridge.simulate_epm(60, len(blood))  # simulated, then made to look like blood
    >>> betas = (0.2 * cohort.betas.set_axis(blood.index)).add(0.8 * blood, axis=0)
    >>> result = pacebridge.compare_epm_clocks(betas, cohort.samples, age="age", clock="hannum")
    >>> result.table[["clock", "n_sites", "r_squared"]].round(2)
        clock  n_sites  r_squared
    0  hannum       71       0.83
    """

def pace_of_aging(
    table: _Sheet,
    people: _Sheet,
    *,
    as_published: bool = False,
    id: str = "id",
    sex: str | None = None,
    age: str | None = None,
    time: str = "years",
    time_unit: Literal["years", "months", "weeks", "days"] = "years",
    biomarkers: str | Iterable[str] = (),
    biomarker: str | None = None,
    value: str | None = None,
    log: str | Iterable[str] = (),
    log1p: str | Iterable[str] = (),
    reverse: str | Iterable[str] = (),
    keep_direction: str | Iterable[str] = (),
    outlier_sd: float = 5,
    visit_effects: str | None = None,
    keep_visit_effects: str | Iterable[str] = (),
    standardise: Literal["shared", "first", "all"] = "shared",
    reference_ages: float | Iterable[float] = (),
    min_per_sex: int = 0,
    keep_repeats: bool = False,
    event: str | None = None,
    event_value: str | None = None,
    event_time: str | None = None,
    follow_up: float | None = None,
    min_share: float = 0.75,
    event_origin: Literal["baseline", "zero"] = "baseline",
    age_origin: Literal["baseline", "zero"] = "baseline",
    model: Literal["quadratic", "linear"] = "quadratic",
    common_variance: bool = False,
    leave_one_out: bool = False,
    age_unit: Literal["years", "months", "weeks", "days"] | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Pace of Aging from repeated biomarkers, as in the FraminghamPACE paper.

    This runs `prepare`, `slopes` and `scale`, and returns the tables of all three.

    Parameters
    ----------
    table
        The measurements: a row for each visit (wide) or for each measurement (long).
    people
        Each person's sex, baseline age and survival. It may be the same file as the measurements.
    as_published
        Z-score against ages 40 to 50, take the variances as known in the slopes' errors, and scale
        over 30 years, by the ratio's hazard even where that is not clearly above zero.
    id
        The column that identifies a person.
    sex
        The column of sex. Without it, everyone is one group.
    age
        The column of age, at baseline or at each visit. `pace` also takes dates of birth.
    time
        The column of times or dates. A person's earliest is their baseline.
    time_unit
        The unit of the times, unless they are dates.
    biomarkers
        The biomarker columns of a wide table, or the biomarkers to keep from a long one.
    biomarker
        In a long table, the column that names the biomarker.
    value
        In a long table, the column of values.
    log
        Biomarkers to take the logarithm of.
    log1p
        Biomarkers to take the logarithm of, after adding 1.
    reverse
        Biomarkers that fall with age, and so are reversed.
    keep_direction
        Biomarkers to leave unreversed even though they fall.
    outlier_sd
        Values beyond this many SDs from their sex's mean are set to missing; 0 keeps all.
    visit_effects
        The column of visit labels, to remove each visit's effect at a given age and sex.
    keep_visit_effects
        Biomarkers to exempt from --visit-effects.
    standardise
        Z-score against a stage of life that all biomarkers share, against each person's first
        measurement, or against all measurements. If the biomarkers start together, shared equals
        first.
    reference_ages
        Z-score instead against the measurements between two ages in years. The paper: 40, 50.
    min_per_sex
        Keep only biomarkers measured twice on more people of each sex than this. The paper: 500.
    keep_repeats
        Accept several values of one biomarker for one person at one time.
    event
        The column that records death. Without it, the result stops at the ratio.
    event_value
        The value that marks a death, unless the column is 0/1 or logical.
    event_time
        The column of time from baseline to death or censoring, in any unit. `pace` takes dates.
    follow_up
        The years of follow-up: 30 in the paper, and by default the median span of visits.
    min_share
        The share of the biomarkers that a person must have had measured twice.
    event_origin
        Where --event-time counts from: the person's first visit, or the zero of --time, such as an
        index date. It is then in the unit of --time.
    age_origin
        When a person had the age in --age: at their first visit, or at the zero of --time.
    model
        The shape of each trajectory. The paper's is quadratic; linear suits short follow-up.
    common_variance
        Give all biomarkers one residual variance. The R engine is then lme4 rather than nlme.
    leave_one_out
        Refit without each biomarker in turn, and correlate those slopes with the full fit's.
    age_unit
        The unit of the ages; years by default. It must be given if the data put years in doubt.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    jobs
        Cores to use; all by default.
    scheduler
        Address of a running Dask scheduler to send the work to.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `participants`: Each person's `pace` and `slope`; `status` says why one is missing.
        - `gompertz`: Each sex's models of death, which set the scale.
        - `sexes`: The paces' spread in each sex, or why it has none.
        - `survival`: Kaplan–Meier curves, by group of pace.
        - `fixed`: The cohort's mean trajectory.
        - `variances`: The variances and covariances of the mixed model.
        - `panel`: The z-scores: `id`, `biomarker`, `years` and `value`.
        - `biomarkers`: How many values each biomarker had, and lost at each step.
        - `reference`: The means and SDs behind the z-scores.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_biomarkers(300)  # simulated; `options` names its columns
    >>> result = pacebridge.pace_of_aging(cohort.biomarkers, cohort.people, **cohort.options)
    >>> result.table[["id", "pace", "status"]].head(2).round(2)
           id  pace status
    0  sim001  1.01     ok
    1  sim002  1.04     ok
    """

def prepare_biomarkers(
    table: _Sheet,
    *,
    as_published: bool = False,
    id: str = "id",
    sex: str | None = None,
    age: str | None = None,
    people: _Sheet | None = None,
    time: str = "years",
    time_unit: Literal["years", "months", "weeks", "days"] = "years",
    biomarkers: str | Iterable[str] = (),
    biomarker: str | None = None,
    value: str | None = None,
    log: str | Iterable[str] = (),
    log1p: str | Iterable[str] = (),
    reverse: str | Iterable[str] = (),
    keep_direction: str | Iterable[str] = (),
    outlier_sd: float = 5,
    visit_effects: str | None = None,
    keep_visit_effects: str | Iterable[str] = (),
    standardise: Literal["shared", "first", "all"] = "shared",
    reference_ages: float | Iterable[float] = (),
    min_per_sex: int = 0,
    keep_repeats: bool = False,
    age_unit: Literal["years", "months", "weeks", "days"] | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Clean and standardise repeated biomarkers, for the model of slopes.

    Each biomarker is transformed, trimmed of outliers, freed of visit effects on request,
    z-scored within sex, and turned so that it rises with age.

    Parameters
    ----------
    table
        The measurements: a row for each visit (wide) or for each measurement (long).
    as_published
        Z-score against ages 40 to 50.
    id
        The column that identifies a person.
    sex
        The column of sex. Without it, everyone is one group.
    age
        The column of age, at baseline or at each visit. `pace` also takes dates of birth.
    people
        A table of each person's sex and baseline age, if the measurements lack them.
    time
        The column of times or dates. A person's earliest is their baseline.
    time_unit
        The unit of the times, unless they are dates.
    biomarkers
        The biomarker columns of a wide table, or the biomarkers to keep from a long one.
    biomarker
        In a long table, the column that names the biomarker.
    value
        In a long table, the column of values.
    log
        Biomarkers to take the logarithm of.
    log1p
        Biomarkers to take the logarithm of, after adding 1.
    reverse
        Biomarkers that fall with age, and so are reversed.
    keep_direction
        Biomarkers to leave unreversed even though they fall.
    outlier_sd
        Values beyond this many SDs from their sex's mean are set to missing; 0 keeps all.
    visit_effects
        The column of visit labels, to remove each visit's effect at a given age and sex.
    keep_visit_effects
        Biomarkers to exempt from --visit-effects.
    standardise
        Z-score against a stage of life that all biomarkers share, against each person's first
        measurement, or against all measurements. If the biomarkers start together, shared equals
        first.
    reference_ages
        Z-score instead against the measurements between two ages in years. The paper: 40, 50.
    min_per_sex
        Keep only biomarkers measured twice on more people of each sex than this. The paper: 500.
    keep_repeats
        Accept several values of one biomarker for one person at one time.
    age_unit
        The unit of the ages; years by default. It must be given if the data put years in doubt.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `panel`: The z-scores: `id`, `biomarker`, `years` and `value`.
        - `biomarkers`: How many values each biomarker had, and lost at each step.
        - `reference`: The means and SDs behind the z-scores.

    Examples
    --------
    >>> import pacebridge
    >>> result = pacebridge.prepare_biomarkers(
    ...     pacebridge.dataset("pbcseq"),
    ...     time="day",
    ...     time_unit="days",
    ...     biomarkers=["albumin", "bili"],
    ...     log="bili",
    ...     reverse="albumin",
    ... )
    >>> result.table.head(2).round(2)
      id biomarker  years  value
    0  1   albumin   0.00   2.19
    1  1   albumin   0.53   1.38
    """

def fit_slopes(
    panel: _Table,
    *,
    as_published: bool = False,
    model: Literal["quadratic", "linear"] = "quadratic",
    common_variance: bool = False,
    leave_one_out: bool = False,
    id: str = "id",
    biomarker: str = "biomarker",
    years: str = "years",
    value: str = "value",
    jobs: int | None = None,
    scheduler: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Fit each person's slope of change across biomarkers, by REML.

    The model is lme(value ~ t + I(t^2), random = ~ t + I(t^2) | id/biomarker, weights =
    varIdent(form = ~ 1 | biomarker)), with t = years / 5. A slope is per five years, at baseline.

    Parameters
    ----------
    panel
        A row for each standardised measurement, as `prepare` gives.
    as_published
        Take the variances as known in the slopes' errors, as the authors' model does.
    model
        The shape of each trajectory. The paper's is quadratic; linear suits short follow-up.
    common_variance
        Give all biomarkers one residual variance. The R engine is then lme4 rather than nlme.
    leave_one_out
        Refit without each biomarker in turn, and correlate those slopes with the full fit's.
    id
        The column that identifies a person.
    biomarker
        The column that names the biomarker.
    years
        The column of years since the person's baseline.
    value
        The column of z-scores.
    jobs
        Cores to use; all by default.
    scheduler
        Address of a running Dask scheduler to send the work to.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `participants`: Each person's `slope`, in z-scores per five years, and its `std_error`.
        - `fixed`: The cohort's mean trajectory.
        - `variances`: The variances and covariances of the mixed model.
        - `leave_one_out`: With `leave_one_out`: how well the slopes hold without each biomarker.

    Examples
    --------
    >>> import pacebridge
    >>> panel = pacebridge.simulate_biomarkers(100).panel  # simulated
    >>> pacebridge.fit_slopes(panel).table[["id", "slope", "std_error"]].head(2).round(2)
           id  slope  std_error
    0  sim001   0.17       0.09
    1  sim002   0.27       0.09
    """

def scale_pace(
    slopes: _Table,
    people: _Sheet,
    *,
    as_published: bool = False,
    id: str = "id",
    sex: str | None = None,
    age: str | None = None,
    event: str | None = None,
    event_value: str | None = None,
    event_time: str | None = None,
    follow_up: float | None = None,
    min_share: float = 0.75,
    age_unit: Literal["years", "months", "weeks", "days"] | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Scale slopes to a Pace of Aging, in years of ageing per calendar year.

    Within each sex, a slope is divided by the mean slope, and the spread of that ratio is set by
    comparing its Gompertz hazard of death with that of age.

    Parameters
    ----------
    slopes
        The participants table of `slopes`, or any table with the columns id and slope.
    people
        Each person's sex, baseline age and survival.
    as_published
        Scale over 30 years, and by the ratio's hazard even where that is not clearly above zero.
    id
        The column that identifies a person.
    sex
        The column of sex. Without it, everyone is one group.
    age
        The column of age, at baseline or at each visit. `pace` also takes dates of birth.
    event
        The column that records death. Without it, the result stops at the ratio.
    event_value
        The value that marks a death, unless the column is 0/1 or logical.
    event_time
        The column of time from baseline to death or censoring, in any unit. `pace` takes dates.
    follow_up
        The years of follow-up: 30 in the paper, and by default the median span of visits.
    min_share
        The share of the biomarkers that a person must have had measured twice.
    age_unit
        The unit of the ages; years by default. It must be given if the data put years in doubt.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `participants`: Each person's `pace` and `slope`; `status` says why one is missing.
        - `gompertz`: Each sex's models of death, which set the scale.
        - `sexes`: The paces' spread in each sex, or why it has none.
        - `survival`: Kaplan–Meier curves, by group of pace.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_biomarkers(300)  # simulated
    >>> result = pacebridge.scale_pace(
    ...     pacebridge.fit_slopes(cohort.panel),
    ...     cohort.people,
    ...     sex="sex",
    ...     age="age",
    ...     event="died",
    ...     event_time="years_followed",
    ... )
    >>> result.table[["id", "pace", "status"]].head(2).round(2)
           id  pace status
    0  sim001  1.04     ok
    1  sim002  1.08     ok
    """

def train_clock(
    betas: _Betas,
    samples: _Sheet,
    *,
    as_published: bool = False,
    outcome: str,
    covariates: str | Iterable[str] = (),
    reference: Mapping[str, str | float] = {},
    id: str | None = None,
    group: str | None = None,
    sex: str | None = None,
    normalise: bool = False,
    alpha: float = 0.5,
    bags: int = 100,
    bag_fraction: float = 0.9,
    folds: int = 10,
    seed: int = 123,
    solver: Literal["exact", "glmnet"] = "exact",
    lambda_: float | None = None,
    lambda_min_ratio: float | None = None,
    patience: int | None = None,
    probes: _Table | None = None,
    exclude_probes: _Table | None = None,
    reliability: _Table | None = None,
    min_observed: float = 0.8,
    jobs: int | None = None,
    scheduler: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    scale: Literal["beta", "percent", "m"] = "beta",
    probes_in: Literal["rows", "columns"] | None = None,
    probe_names: str | Iterable[str] = (),
    sample_names: str | Iterable[str] = (),
    sample: str | None = None,
    icc: str = "icc",
    min_icc: float = 0.4,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Train a methylation clock: a bagged elastic net or ridge, as for FraminghamPACE.

    Cross-validation chooses lambda, the model is fitted at that lambda to many subsamples, and
    their weights are averaged. The saved result is a clock, which `score` takes.

    Parameters
    ----------
    betas
        The beta matrix, in one file or several.
    samples
        The sample sheet, with the outcome and the covariates.
    as_published
        Follow FraminghamPACE's authors: glmnet's solver and grid, covariates after the probes, the
        outcome shifted by --sex, no default --id, and the bags' mean squared correlation as R².
    outcome
        The column to predict, such as a Pace of Aging.
    covariates
        A column or term that is fitted without penalty and left out of the clock, such as age.
    reference
        A covariate's value for the clock's intercept, such as age=65; by default its mean.
    id
        The column of people, whose samples share every fold and bag. By default `id`, if it
        repeats, or else a few samples with the same outcome are taken for one person's.
    group
        A further column, such as family, whose samples stay together in every fold and bag.
    sex
        With --as-published: the column of sexes, in each of which the outcome's mean becomes 1.
    normalise
        Quantile-normalise each sample to the probes' means, in training and then in scoring.
    alpha
        The lasso's share of the penalty: 0 is ridge, and 1 the lasso.
    bags
        How many subsamples to fit and average. Bag b is drawn with seed b.
    bag_fraction
        The share of the samples, or of the groups, in each bag.
    folds
        The number of cross-validation folds.
    seed
        The seed for drawing the folds, as with R's set.seed().
    solver
        Find the optimum, or stop where glmnet's defaults stop, to reproduce a result from R.
    lambda_
        Fit the bags at this lambda, not at the one with the least cross-validation error.
    lambda_min_ratio
        The grid's last lambda divided by its first. By default the grid goes on until it is past
        the least error.
    patience
        End the grid this many steps past its best lambda. Faster, but may miss a later minimum.
    probes
        A list of the probes to use. With several lists, a probe must be in all.
    exclude_probes
        A list of probes to leave out.
    reliability
        A table of probes and their reliability. Probes that it lacks are left out.
    min_observed
        The least share of observed betas in a probe, and then in a sample. Missing betas take the
        mean.
    jobs
        Cores to use; all by default.
    scheduler
        Address of a running Dask scheduler to send the work to.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    scale
        What the matrix holds: betas from 0 to 1, percentages, or M-values.
    probes_in
        Where the matrix has its probes. By default the probe IDs show it.
    probe_names
        The probe IDs of a bare numpy array.
    sample_names
        The sample names of a bare numpy array. By default they are sample_1, sample_2 and so on.
    sample
        The sheet's column of sample names. By default, the one that holds them.
    icc
        The reliability table's column of intraclass correlations.
    min_icc
        The least reliability that a probe needs, given a reliability table.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `weights`: The weight of the intercept, of each covariate and of each probe.
        - `cv`: The cross-validated error at each lambda.
        - `bags`: Each bag's size, number of probes and hold-out R².
        - `probes`: Each probe's `weight`, `mean` and `importance`: what `score` reads.
        - `covariates`: Each covariate's weight and reference value.
        - `fitted`: Each training sample's `outcome` and `score`.

    Examples
    --------
    >>> import pacebridge
    >>> cohort = pacebridge.simulate_methylation(200, probes=200)  # simulated
    >>> clock = pacebridge.train_clock(cohort.betas, cohort.samples, outcome="pace", bags=10)
    >>> round(clock.summary["holdout_r_squared_score"], 2)
    0.67
    >>> scores = pacebridge.score(cohort.betas, clock=clock)
    """

def table_one(
    table: _Sheet,
    *,
    as_published: bool = False,
    columns: str | Iterable[str],
    categorical: str | Iterable[str] = (),
    skewed: str | Iterable[str] = (),
    by: str | None = None,
    weights: str | None = None,
    id: str | None = None,
    age: str | None = None,
    min_count: int = 5,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """A paper's Table 1: each characteristic's mean and SD, quartiles or counts, by group.

    Parameters
    ----------
    table
        A row for each person.
    as_published
        Follow the authors' procedure. For this stage, that is the default too.
    columns
        The characteristics, in the table's order. Text, and numbers that are 0 or 1, are counted.
    categorical
        Those of --columns whose numbers are codes, to be counted.
    skewed
        Those of --columns to print as a median and quartiles, in place of a mean and SD.
    by
        The column of groups, which are described beside everyone.
    weights
        The column of survey weights, for the means, SDs, quartiles and percentages.
    id
        The column that identifies a person; by default `id`, if there is one. Each counts once.
    age
        The column of ages. Of a person's rows the youngest is described, or else the first.
    min_count
        A cell that describes fewer people than this is withheld. Give 1 to show every count.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `characteristics`: Counts, means or medians, for each column, level and group.
        - `groups`: The number of people in each group.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.table_one(people, columns="age", by="sex")
    >>> result.table[["variable", "group", "n", "mean", "sd"]].round(1)
      variable   group      n  mean   sd
    0      age     NaN  300.0  35.1  8.3
    1      age  female  158.0  35.0  8.7
    2      age    male  142.0  35.2  7.9
    """

def reliability(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    id: str,
    boot: int = 1000,
    seed: int = 1,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Agreement between replicate samples: the intraclass correlation (ICC) of each score.

    The ICC comes from a one-way random-effects model, and its interval from a parametric bootstrap.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure: the scores are residualised on the terms of `adjust`, and the
        p-value is rptR's, even with fewer than 30 samples.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The column of ages. The scores are residualised on it or, with `adjust`, it joins the
        covariates of the mixed model.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    id
        The column that is the same for replicates of one sample.
    boot
        Bootstrap replicates; 0 for no interval.
    seed
        The bootstrap's seed, as with R's set.seed(). Each score starts from it again.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `estimates`: Each score's `icc`, with its interval and p-value.
        - `replicates`: The values that the ICC rests on, without IDs.

    Examples
    --------
    >>> import pacebridge
    >>> pairs = pacebridge.simulate_trial(36, [0], (0, 0, 0.1), missed=0)  # simulated
    >>> result = pacebridge.reliability(pairs, scores="pace", id="id")
    >>> result.table[["score", "icc", "conf_low", "conf_high"]].round(2)
      score   icc  conf_low  conf_high
    0  pace  0.91      0.82       0.95
    """

def age_trend(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str,
    reference: Mapping[str, str | float] = {},
    id: str | None = None,
    independent_rows: bool = False,
    by: str | None = None,
    weights: str | None = None,
    psu: str | None = None,
    survey_strata: str | None = None,
    lonely_psu: Literal["fail", "remove", "certainty", "adjust", "average"] = "fail",
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """The slope of each score on age, between people, by least squares.

    Where people have several rows, errors are clustered on them. `within` gives their own change.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure. For this stage, that is the default too.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The column of ages.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    id
        The column that identifies a person; by default `id`, if there is one. Where people have
        several rows, errors are clustered on them. A row without an ID is a person of its own.
    independent_rows
        Count every row as another person, whatever the IDs say.
    by
        The column of subgroups. Each gets a model of its own, with the same SD, and
        `interaction_p_value` tests that their effects are equal.
    weights
        The column of survey weights. Errors are then design-based, as in R's survey package. A row
        whose weight is zero or missing is left out, and its PSU stays in the design.
    psu
        The column of a survey's primary sampling units. Each stratum may number its own.
    survey_strata
        The column of the strata within which a survey drew its PSUs.
    lonely_psu
        For a survey's stratum that has one PSU, as R's options(survey.lonely.psu).
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `estimates`: Each score's slope per unit of age, and its correlation `r` with age.
        - `coefficients`: Every term of every model.
        - `trend`: The fitted line, with its 95% band.
        - `points`: The ages and scores that the figure shows.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.age_trend(people, scores="true_pace", age="age", adjust="sex")
    >>> result.table[["estimate", "conf_low", "conf_high", "r"]].round(3)
       estimate  conf_low  conf_high      r
    0     0.009     0.006      0.011  0.369
    """

def within_change(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    by: str | None = None,
    id: str,
    time: str,
    quadratic: bool = False,
    wave: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Change in each score over time, within people, by fixed-effects regression.

    Errors are clustered on person, so they hold where people change at different rates.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure: classical errors, and `estimate_per_sd` in SDs of the first
        wave. That needs --wave, unless --time itself has one value for each wave.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        Not needed: each person's intercept absorbs their age at the start.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    by
        The column of subgroups. Each gets a model of its own, with the same SD, and
        `interaction_p_value` tests that their effects are equal.
    id
        The column that identifies a person.
    time
        The column of times or ages. Dates become years since each person's first date.
    quadratic
        Add the square of time. The estimate is then the slope at the mean time.
    wave
        A column that numbers the waves, to give `estimate_per_sd` in SDs of the first wave. By
        default it is in SDs of each person's first score.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `estimates`: Each score's change per unit of time, within people.
        - `coefficients`: Every term of every model.
        - `trend`: The fitted line or curve.
        - `trajectories`: The times and scores that the figure shows, without IDs.

    Examples
    --------
    >>> import pacebridge
    >>> controls = pacebridge.simulate_trial(1000).query("arm == 'control'")  # simulated
    >>> result = pacebridge.within_change(controls, scores="pace", id="id", time="age")
    >>> result.table[["estimate", "conf_low", "conf_high"]].round(3)
       estimate  conf_low  conf_high
    0     0.005     0.001      0.008
    """

def associate(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    id: str | None = None,
    independent_rows: bool = False,
    by: str | None = None,
    weights: str | None = None,
    psu: str | None = None,
    survey_strata: str | None = None,
    lonely_psu: Literal["fail", "remove", "certainty", "adjust", "average"] = "fail",
    exposure: str | Iterable[str],
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """How each score differs with each exposure, by least squares with robust errors.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure. For this stage, that is the default too.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The column of ages. It joins the covariates, and the SD is that of the residuals on age.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    id
        The column that identifies a person; by default `id`, if there is one. Where people have
        several rows, errors are clustered on them. A row without an ID is a person of its own.
    independent_rows
        Count every row as another person, whatever the IDs say.
    by
        The column of subgroups. Each gets a model of its own, with the same SD, and
        `interaction_p_value` tests that their effects are equal.
    weights
        The column of survey weights. Errors are then design-based, as in R's survey package. A row
        whose weight is zero or missing is left out, and its PSU stays in the design.
    psu
        The column of a survey's primary sampling units. Each stratum may number its own.
    survey_strata
        The column of the strata within which a survey drew its PSUs.
    lonely_psu
        For a survey's stratum that has one PSU, as R's options(survey.lonely.psu).
    exposure
        The exposures: a column, factor(x), log(x) or ns(x, 3). Each gets a model of its own, and a
        + b puts two in one.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `estimates`: Each score's difference by each exposure, in its own units and per SD.
        - `coefficients`: Every term of every model.
        - `models`: Each model's size, and the joint test of its exposure.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.associate(people, scores="true_pace", exposure="sex", age="age")
    >>> result.table[["term", "estimate", "estimate_per_sd", "p_value"]].round(2)
          term  estimate  estimate_per_sd  p_value
    0  sexmale     -0.05            -0.25     0.03
    """

def cox(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    id: str | None = None,
    independent_rows: bool = False,
    time: str | Iterable[str],
    event: str | Iterable[str],
    entry: str | None = None,
    by: str | None = None,
    weights: str | None = None,
    psu: str | None = None,
    survey_strata: str | None = None,
    lonely_psu: Literal["fail", "remove", "certainty", "adjust", "average"] = "fail",
    standardise: bool = True,
    strata: str | Iterable[str] = (),
    cluster: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    event_value: str | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Hazard ratios for each score, from Cox models with Efron's treatment of ties.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure: rows are independent unless --id is given, and clustered
        errors are coxph's, with no correction for few clusters.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The column of ages. Each score is residualised on age, and age joins the covariates.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    id
        The column that identifies a person; by default `id`, if there is one. Where people have
        several rows, errors are clustered on them. A row without an ID is a person of its own.
    independent_rows
        Count every row as another person, whatever the IDs say.
    time
        The column of times to the event or to censoring: one for all events, or one for each.
    event
        The columns that say whether each event happened: 0 and 1, or FALSE and TRUE.
    entry
        The column of times at which people came under observation, on the scale of --time.
    by
        The column of subgroups. Each gets a model of its own, with the same SD, and
        `interaction_p_value` tests that their effects are equal.
    weights
        The column of survey weights. Errors are then design-based, as in R's survey package. A row
        whose weight is zero or missing is left out, and its PSU stays in the design.
    psu
        The column of a survey's primary sampling units. Each stratum may number its own.
    survey_strata
        The column of the strata within which a survey drew its PSUs.
    lonely_psu
        For a survey's stratum that has one PSU, as R's options(survey.lonely.psu).
    standardise
        Give effects per standard deviation of the score, rather than per unit.
    strata
        Columns whose combinations each get a baseline hazard of their own.
    cluster
        The column that groups related rows, such as families, for robust standard errors.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    event_value
        The value that marks an event, in a column that is coded otherwise. Every other value is
        censored, so give a code for unknown to --missing-value.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `estimates`: Each score's `hazard_ratio` for each outcome, by default per SD.
        - `coefficients`: Every term of every model.
        - `models`: Each model's concordance, what the score adds, and tests of proportionality.
        - `groups`: The people and events with low, middle and high scores.
        - `survival`: Those groups' Kaplan–Meier curves, with every step, unweighted.
        - `curves`: The curves as drawn: at round times, with 95% bands.
        - `comparisons`: With several scores: the difference in concordance of each pair.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.cox(
    ...     people, scores="true_pace", time="years_followed", event="died", age="age"
    ... )
    >>> result.table[["hazard_ratio", "ratio_low", "ratio_high"]].round(2)
       hazard_ratio  ratio_low  ratio_high
    0          1.65       1.37        1.98
    """

def hazard_curves(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    id: str | None = None,
    independent_rows: bool = False,
    time: str | Iterable[str],
    event: str | Iterable[str],
    entry: str | None = None,
    values: float | Iterable[float] = (),
    times: float | Iterable[float] = (),
    knots: int = 3,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    event_value: str | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Hazard curves at chosen values of each score, from Royston–Parmar spline models.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure, which takes rows to be independent unless --id is given.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The column of ages, which joins the covariates. The scores stay as they are.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    id
        The column that identifies a person; by default `id`, if there is one. Where people have
        several rows, errors are clustered on them. A row without an ID is a person of its own.
    independent_rows
        Count every row as another person, whatever the IDs say.
    time
        The column of times to the event or to censoring: one for all events, or one for each.
    event
        The columns that say whether each event happened: 0 and 1, or FALSE and TRUE.
    entry
        The column of times at which people came under observation, on the scale of --time.
    values
        The score's value for each curve. By default 0.5, 0.75 … 1.5 if its mean lies among those,
        as a pace's does; otherwise its mean, and one and two SDs to either side.
    times
        The times at which to give the hazard; by default 100, from the first event to the last.
    knots
        The number of inner knots. With none, the model is Weibull's.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    event_value
        The value that marks an event, in a column that is coded otherwise. Every other value is
        censored, so give a code for unknown to --missing-value.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `curves`: The `hazard` at each time, for each chosen value of each score.
        - `coefficients`: Every term of every model.
        - `models`: Each model's size and log likelihood.
        - `knots`: The knots of each spline, in log time.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> result = pacebridge.hazard_curves(
    ...     people, scores="true_pace", time="years_followed", event="died", times=[20]
    ... )
    >>> result.table[["value", "time", "hazard"]].round(3)
       value  time  hazard
    0   0.50  20.0   0.001
    1   0.75  20.0   0.002
    2   1.00  20.0   0.006
    3   1.25  20.0   0.017
    4   1.50  20.0   0.047
    """

def poisson(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    id: str | None = None,
    independent_rows: bool = False,
    by: str | None = None,
    weights: str | None = None,
    psu: str | None = None,
    survey_strata: str | None = None,
    lonely_psu: Literal["fail", "remove", "certainty", "adjust", "average"] = "fail",
    standardise: bool = True,
    outcome: str | Iterable[str],
    baseline: str | Iterable[str] = (),
    offset: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Rate ratios for each score, from Poisson regression, with robust errors.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure: classical errors and profile-likelihood intervals, with rows
        taken to be independent unless --id is given.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The column of ages. Each score is residualised on age, and age joins the covariates.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    id
        The column that identifies a person; by default `id`, if there is one. Where people have
        several rows, errors are clustered on them. A row without an ID is a person of its own.
    independent_rows
        Count every row as another person, whatever the IDs say.
    by
        The column of subgroups. Each gets a model of its own, with the same SD, and
        `interaction_p_value` tests that their effects are equal.
    weights
        The column of survey weights. Errors are then design-based, as in R's survey package. A row
        whose weight is zero or missing is left out, and its PSU stays in the design.
    psu
        The column of a survey's primary sampling units. Each stratum may number its own.
    survey_strata
        The column of the strata within which a survey drew its PSUs.
    lonely_psu
        For a survey's stratum that has one PSU, as R's options(survey.lonely.psu).
    standardise
        Give effects per standard deviation of the score, rather than per unit.
    outcome
        The columns of counts.
    baseline
        The count at baseline, as a covariate: one column for each outcome, in order.
    offset
        A term whose coefficient is fixed at 1, as in R: log(years) for rates per year.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `estimates`: Each score's `rate_ratio` for each count, by default per SD.
        - `coefficients`: Every term of every model.
        - `models`: Each model's size, log likelihood and `dispersion`.

    Examples
    --------
    >>> import pacebridge
    >>> import numpy as np
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> people["diseases"] = np.random.default_rng(1).poisson(np.exp(people["true_pace"]))
    >>> result = pacebridge.poisson(people, scores="true_pace", outcome="diseases", age="age")
    >>> result.table[["rate_ratio", "ratio_low", "ratio_high"]].round(2)
       rate_ratio  ratio_low  ratio_high
    0        1.21       1.13         1.3
    """

def multinomial(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    id: str | None = None,
    independent_rows: bool = False,
    by: str | None = None,
    weights: str | None = None,
    psu: str | None = None,
    survey_strata: str | None = None,
    lonely_psu: Literal["fail", "remove", "certainty", "adjust", "average"] = "fail",
    standardise: bool = True,
    outcome: str | Iterable[str],
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """Relative risk ratios for each score and category, against a reference category.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure. For this stage, that is the default too.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The column of ages. Each score is residualised on age, and age joins the covariates.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    id
        The column that identifies a person; by default `id`, if there is one. Where people have
        several rows, errors are clustered on them. A row without an ID is a person of its own.
    independent_rows
        Count every row as another person, whatever the IDs say.
    by
        The column of subgroups. Each gets a model of its own, with the same SD, and
        `interaction_p_value` tests that their effects are equal.
    weights
        The column of survey weights. Errors are then design-based, as in R's survey package. A row
        whose weight is zero or missing is left out, and its PSU stays in the design.
    psu
        The column of a survey's primary sampling units. Each stratum may number its own.
    survey_strata
        The column of the strata within which a survey drew its PSUs.
    lonely_psu
        For a survey's stratum that has one PSU, as R's options(survey.lonely.psu).
    standardise
        Give effects per standard deviation of the score, rather than per unit.
    outcome
        The columns of categories. Name the reference with --reference COLUMN=LEVEL.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `estimates`: Each score's `relative_risk_ratio` for each category, by default per SD.
        - `coefficients`: Every term of every model.
        - `models`: Each model's size and log likelihood.

    Examples
    --------
    >>> import pacebridge
    >>> import pandas as pd
    >>> patients = pd.read_csv(pacebridge.dataset("pbcseq")).query("day == 0")
    >>> result = pacebridge.multinomial(patients, scores="albumin", outcome="status")
    >>> result.table[["level", "reference", "relative_risk_ratio"]].round(2)
      level reference  relative_risk_ratio
    0     1         0                 0.74
    1     2         0                 0.51
    """

def trial(
    table: _Sheet,
    *,
    as_published: bool = False,
    scores: str | Iterable[str],
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    id: str,
    visit: str,
    arm: str,
    baseline: str,
    control: str,
    follow_ups: str | Iterable[str] = (),
    technical: str | Iterable[str] = (),
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """A treatment's effect on each score in a randomised trial, by intention to treat.

    Effects are differences from the control arm in change since baseline, in baseline SDs. They
    come from a mixed model, with CR2 errors and Satterthwaite's degrees of freedom.

    Parameters
    ----------
    table
        A row for each sample, with its scores and the other columns named here.
    as_published
        Follow the authors' procedure: technical effects are estimated without visit and arm, and
        each arm's mean has a normal interval, as emmeans gave it.
    scores
        The columns of scores. Each gets a model of its own.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The column of ages. The age at baseline joins the covariates.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    id
        The column that identifies a person.
    visit
        The column of visits.
    arm
        The column of the arms that people were randomised to.
    baseline
        The label of the baseline visit.
    control
        The label of the control arm.
    follow_ups
        The follow-up visits to analyse, in time order; by default all, in order of their numbers.
    technical
        Terms such as plate or control-probe components, taken out of each score first.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `estimates`: Each treated arm's effect at each visit, in baseline SDs.
        - `means`: Each arm's mean change at each visit.
        - `coefficients`: Every term of every model.
        - `variances`: The variances of each mixed model.

    Examples
    --------
    >>> import pacebridge
    >>> visits = pacebridge.simulate_trial(1000, effects=[-0.25, -0.35])  # simulated
    >>> result = pacebridge.trial(
    ...     visits, scores="pace", id="id", visit="month", arm="arm", baseline=0, control="control"
    ... )
    >>> result.table[["visit", "estimate", "conf_low", "conf_high"]].round(2)
      visit  estimate  conf_low  conf_high
    0    12     -0.23     -0.31      -0.16
    1    24     -0.38     -0.45      -0.30
    """

def power(
    table: _Sheet | None = None,
    *,
    as_published: bool = False,
    scores: str | Iterable[str] = (),
    adjust: str | Iterable[str] = (),
    age: str | None = None,
    reference: Mapping[str, str | float] = {},
    effect: float | Iterable[float] = (),
    difference: float | Iterable[float] = (),
    people: int | Iterable[int] = (),
    power: float | Iterable[float] = (),
    reliability: float | None = None,
    stability: float | None = None,
    sd: float | None = None,
    replicates: int = 1,
    allocation: float = 1,
    dropout: float = 0,
    alpha: float = 0.05,
    analysis: Literal["ancova", "change", "final"] = "ancova",
    id: str | None = None,
    visit: str | None = None,
    baseline: str | None = None,
    follow_up: str | None = None,
    arm: str | None = None,
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Result:
    """The size, power or least detectable effect of a two-arm trial, as `trial` would analyse it.

    Give an effect for the size, a size for the effect, or both for the power. Describe the score by
    its reliability and stability, or give a pilot's table of replicates or of visits.

    Parameters
    ----------
    table
        A pilot, with a row for each sample: technical replicates or, with --visit, visits.
    as_published
        Follow the authors' procedure. For this stage, that is the default too.
    scores
        The pilot's columns of scores. A trial is planned for each.
    adjust
        Covariates: a column, a:b, a*b, factor(x), log(x) or I(x^2). Text columns are factors.
    age
        The pilot's column of ages, if the trial will adjust for age.
    reference
        A factor's reference level, as COLUMN=LEVEL; its first level by default.
    effect
        The difference between the arms at follow-up, in baseline SDs.
    difference
        The difference between the arms in the score's own units, in place of --effect.
    people
        The number randomised, in both arms together.
    power
        The chance of finding the effect; 0.8 by default, unless the power is what is calculated.
    reliability
        Without a pilot: the ICC between technical replicates, in people like the trial's.
    stability
        The correlation between baseline and follow-up that the score would have without technical
        error. A pilot of visits needs none.
    sd
        Without a pilot: the score's SD at baseline, for differences in its own units.
    replicates
        How many times each of the trial's samples is assayed. Their scores are averaged.
    allocation
        The number of treated people for each control.
    dropout
        The share of people who will lack the follow-up.
    alpha
        The significance level of the two-sided test.
    analysis
        The follow-up adjusted for the baseline, as in `trial`; or a t test of the change, or of the
        follow-up alone.
    id
        The pilot's column that is the same for one person's visits, or one sample's replicates.
    visit
        The pilot's column of visits.
    baseline
        The label of the pilot's baseline visit.
    follow_up
        The label of the pilot's visit that is like the trial's follow-up.
    arm
        The column of arms, if the pilot of visits was a trial. Its effect is taken out.
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Result
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `designs`: Each design's `people`, `effect` and `power`.
        - `scores`: Each score's SD, reliability and correlation, as assumed or estimated.

    Examples
    --------
    >>> import pacebridge
    >>> result = pacebridge.power(reliability=0.9, stability=0.85, effect=[0.25, 0.35])
    >>> result.table[["effect", "people", "power"]].round(2)
       effect  people  power
    0    0.25     212    0.8
    1    0.35     110    0.8
    """

def fit(
    call: str,
    table: _Sheet,
    *,
    as_published: bool = False,
    vcov: Literal["HC0", "HC1", "HC2", "HC3", "CR2", "sss"] | None = None,
    cluster: str | None = None,
    lonely_psu: Literal["fail", "remove", "certainty", "adjust", "average"] = "fail",
    encoding: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    latest_year: int | None = None,
    worksheet: str | None = None,
    missing_value: str | Iterable[str] = (),
    beyond_limit: Literal["limit", "half", "missing"] | None = None,
    letter_case: Literal["keep", "ignore"] | None = None,
    id: str | None = None,
    engine: Literal["native", "r"] = "native",
    verify: bool = False,
) -> Fit:
    """Fit a model from its R call, with R's defaults, names and numbers.

    The call is parsed, and never run as Python. The table stands in for its `data`.

    Parameters
    ----------
    call
        The call as an R script has it, such as 'lm(pace ~ smoker + age, data = d)'.
    table
        The call's data.
    as_published
        Follow the authors' procedure. For this stage, that is the default too.
    vcov
        Robust errors, as sandwich's vcovHC gives them; with --cluster, as its vcovCL does, or
        clubSandwich's vcovCR for CR2. plm has its own vcovHC, and Stata's sss too.
    cluster
        The column that groups related rows, for clustered errors. A Cox model takes it as coxph
        takes `cluster`.
    lonely_psu
        For a survey's stratum that has one PSU, as R's options(survey.lonely.psu): refuse it, add
        nothing for it (remove, certainty), centre it on all PSUs (adjust), or add the mean of the
        others (average).
    encoding
        Encoding of text files. Without it, a beta matrix must be UTF-8, and any other table UTF-8,
        UTF-16 or Windows-1252.
    decimal
        The decimal mark, where 1,234 could be read in two ways.
    date_order
        The order of day, month and year, where 03/04/2015 could be read in two ways.
    latest_year
        The latest year that a two-digit year can mean; this year by default.
    worksheet
        The sheet to read from a workbook that has several.
    missing_value
        A further word or code that means missing, such as -999; for one column, died=9.
    beyond_limit
        Read a value such as <0.2 as the limit, as half of a lower limit, or as missing.
    letter_case
        Whether labels and IDs that differ only in letter case are different (keep) or the same.
    id
        The column that identifies a person. It changes no number: a report leaves out its levels.
    engine
        Compute natively, or in the R packages that the papers' authors used.
    verify
        Run both engines, add the table `parity`, and fail if they disagree.

    Returns
    -------
    Fit
        `table` is the first of the tables below, and `result["name"]` is any of them.
        Read `notes` for what was dropped or is doubtful.

        - `coefficients`: Each term's estimate, error, test and interval, as in `broom::tidy`.
        - `model`: The model's statistics, as `broom::glance` has them.
        - `variances`: Of a mixed model: the variances of its random effects.
        - `ranef`: Of a mixed model: each group's random effects.
        - `survival`: Of `survfit`: the curves, which are then the main table.
        - `groups`: Of `survfit`: each group's median survival.
        - `correlations`: The correlation of each two coefficients.

    Examples
    --------
    >>> import pacebridge
    >>> people = pacebridge.simulate_biomarkers(300).people  # simulated
    >>> fit = pacebridge.fit("lm(true_pace ~ sex + scale(age), data = d)", people)
    >>> fit.table[["term", "estimate", "std_error"]].round(3)
              term  estimate  std_error
    0  (Intercept)     1.019      0.015
    1      sexmale    -0.046      0.021
    2   scale(age)     0.074      0.011
    """
