"""What the curves of cox and hazards share."""

from pacebridge.core.result import Result


def time_of(result: Result, outcome: str) -> str:
    """The column of times that goes with an event."""
    times, events = result.options["time"], result.options["event"]
    return str(times[events.index(outcome) % len(times)])
