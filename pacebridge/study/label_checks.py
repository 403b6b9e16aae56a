"""Finds the labels that are misspelt, or that would merge two things in a report."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches

from pacebridge.core.errors import InputError
from pacebridge.core.options import as_list
from pacebridge.models.levels import as_labelled_factor
from pacebridge.study.mistakes import Mistakes, unknown
from pacebridge.study.plan import Planner
from pacebridge.study.study_file import StudyFile


def check_labels(study: StudyFile, planner: Planner, mistakes: Mistakes) -> None:
    heading, labels = study.heading, study.heading.labels
    for kind in ("covariate_sets", "cohorts", "steps"):
        known, given = getattr(heading, kind), getattr(labels, kind)
        for name in (name for name in given if name not in known):
            mistakes.add(f"[labels.{kind}]", str(unknown(kind[:-1].replace("_", " "), name, known)))
        _refuse_shared(known, given, f"[labels.{kind}]", mistakes)

    columns: set[str] = set()
    for task in planner.tasks:
        written = [task.settings.get(name) or [] for name in task.stage.options.roles()]
        written += task.inputs.values()  # a clock's name
        for names in map(as_list, written):
            named = (
                [one for one in names if isinstance(one, str)] if isinstance(names, list) else []
            )
            _refuse_shared(named, labels.columns, "[labels.columns]", mistakes)
            columns.update(named)
    used = set(columns)
    levels: dict[str, set[str]] = {name: set() for name in labels.levels}
    for cohort, sheet in planner.sheets.items():
        with suppress(InputError):  # reported with the cohort
            table = sheet.read(study.cohorts[cohort])
            columns.update(table.columns)
            for name in filter(table.has, levels):
                own = as_labelled_factor(table.groups(name)).categories
                _refuse_shared(own, labels.levels[name], f"[labels.levels] {name}", mistakes)
                levels[name].update(own)
    for kind, names in (("columns", labels.columns), ("levels", labels.levels)):
        _refuse_misspelt("column", set(names) - columns, used, names, f"[labels.{kind}]", mistakes)
    for name, words in labels.levels.items():
        place = f"[labels.levels] {name}"
        _refuse_misspelt("level", set(words) - levels[name], levels[name], words, place, mistakes)


def _refuse_misspelt(
    kind: str,
    unmatched: Iterable[str],
    known: Collection[str],
    labelled: Collection[str],
    place: str,
    mistakes: Mistakes,
) -> None:
    """A label that nothing uses does no harm, unless it was meant for something that has none."""
    bare = {name.lower(): name for name in known if name not in labelled}
    for name in sorted(unmatched):
        for near in get_close_matches(name.lower(), bare, n=1, cutoff=0.8):
            mistakes.add(place, f"There is no {kind} {name!r}. Did you mean {bare[near]!r}?")


def _refuse_shared(
    names: Iterable[str], labels: Mapping[str, str], place: str, mistakes: Mistakes
) -> None:
    first: dict[str, str] = {}
    for name in names:
        label = labels.get(name, name)
        if first.setdefault(label, name) != name:
            both = f"{first[label]!r} and {name!r} would both read {label!r}"
            mistakes.add(place, f"{both}. Give each a label of its own.")
