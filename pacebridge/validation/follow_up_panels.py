"""What the curves of cox and hazards share."""

from pacebridge.core.result import Result
from pacebridge.figures.print_table import capitalised


def time_of(result: Result, outcome: str) -> str:
    """The title of an event's axis of time."""
    times, events = result.options["time"], result.options["event"]
    return capitalised(times[events.index(outcome) % len(times)])
