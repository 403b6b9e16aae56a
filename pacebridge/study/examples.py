"""The study file to start from, and the bundled studies."""

from pathlib import Path

from pacebridge.core.errors import InputError
from pacebridge.core.home import user_path
from pacebridge.datasets import dataset
from pacebridge.io.outputs.atomic import StrPath
from pacebridge.study import saved_study
from pacebridge.study.placing import place_files, template
from pacebridge.study.preflight import open_study
from pacebridge.study.runner import Tell, execute, quiet, results_folder
from pacebridge.study.simulate_study import study_files

DEMO_FOLDER = "pacebridge-demo"
_REAL = ("brain.toml", "pbcseq.toml")
_STUDIES = (*_REAL, "simulated.toml")


def init_study(file: StrPath = "study.toml") -> Path:
    """Write a short, commented study file to fill in. Given a folder, write study.toml there.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import pacebridge
    >>> pacebridge.init_study().name
    'study.toml'
    """
    path = user_path(file)
    path = path if path.suffix and not path.is_dir() else path / "study.toml"
    place_files(path.parent, {path.name: template("study.toml")}, keep_changed=False)
    return path


def run_demo(output: StrPath = DEMO_FOLDER, *, tell: Tell = quiet) -> Path:
    """Write the bundled studies and their data to a folder, run them, and return their one page.

    Files that were edited since an earlier demo are kept, and are run as they are.

    Returns
    -------
    Path
        The report's page, to open in a browser.

    Examples
    --------
    >>> import pacebridge
    >>> page = pacebridge.run_demo("pacebridge-demo")  # doctest: +SKIP
    """
    folder = user_path(output)
    record = folder / saved_study.COLLECTION
    if folder.exists() and not record.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise InputError(
            f"Cannot write the demo to {folder}: it holds other files. Name a new folder with -o."
        )
    saved_study.write_record(
        saved_study.Collection(studies=[results_folder(n).name for n in _STUDIES]), record
    )
    real = [dataset("gse74193_betas"), dataset("gse74193_samples"), dataset("pbcseq")]
    files = {f"data/{path.name}": path.read_bytes() for path in real}
    files |= {name: template(name) for name in _REAL} | study_files()
    for path in place_files(folder, files, keep_changed=True):
        tell(f"Kept {path}, which differs from the bundled file. Remove it to get that again.")
    for study in [open_study(folder / name) for name in _STUDIES]:
        tell(study.file.title)
        execute(study, None, report=False, tell=tell)
    return saved_study.write_report(folder)
