"""The `pacebridge` command. A command's module is imported only when it is run."""

import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from cyclopts import (
    App,
    CycloptsError,
    Group,
    MissingArgumentError,
    Parameter,
    UnusedCliTokensError,
)

from pacebridge.cli.start_up import loading
from pacebridge.cli.streams import use_utf8
from pacebridge.core.errors import InputError, PacebridgeError, name_some
from pacebridge.core.termination import orderly_termination
from pacebridge.stages import LISTINGS, TOPICS, find_stage

INTERRUPTED = 130

# Each is (command, module:object, purpose).
_FIRST_COMMANDS = {
    "Start here": [("demo", "study_commands:demo", "Run the bundled studies and write a report.")],
}
_OTHER_COMMANDS = {
    "Whole studies": [
        ("init", "study_commands:init", "Write a study file to fill in."),
        ("run", "study_commands:run", "Run a study file."),
        ("report", "study_commands:report", "Write saved results as one HTML page."),
        ("verify", "study_commands:verify", "Run a study in both engines and compare them."),
        ("compare", "study_commands:compare", "Check a table against your own R output."),
        ("export-r", "study_commands:export_r", "Write a study as a plain R project."),
    ],
    "Tools": [
        ("clocks", "clock_commands:app", "List, add and export clocks."),
        ("references", "reference_commands:app", "List and add cell references."),
        ("simulate", "simulate_commands:app", "Simulate cohorts with a known truth."),
        ("r", "setup_commands:r", "Install a private R for the R engine."),
        ("doctor", "setup_commands:doctor", "Report what is installed."),
    ],
}


def build_app() -> App:
    app = App(
        name="pacebridge",
        help="The Epigenetic Pacemaker and Pace of Aging, natively and in R.",
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), json_dict=False, json_list=False),
    )
    stages = {
        topic: [(one.command, f"stage_commands:{one.function}", one.purpose) for one in listings]
        for topic, listings in TOPICS.items()
    }
    topics = _FIRST_COMMANDS | stages | _OTHER_COMMANDS
    for position, (topic, commands) in enumerate(topics.items()):
        group = Group(topic, sort_key=position)
        for order, (name, target, purpose) in enumerate(commands):
            app.command(
                f"pacebridge.cli.{target}", name=name, help=purpose, group=group, sort_key=order
            )
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. Without arguments, it is the process's own."""
    use_utf8()
    try:
        with loading() if arguments is None else nullcontext():
            app = build_app()
            command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        with orderly_termination():
            command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{_explain(error)}\nSee --help.", InputError.exit_status)
    except PacebridgeError as error:
        return _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        return _fail("Interrupted.", INTERRUPTED)
    except BrokenPipeError:  # as from `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}.", InputError.exit_status)
    except MemoryError:
        return _fail(
            "These data need more memory than this machine or job has.", InputError.exit_status
        )
    return 0


def _explain(error: CycloptsError) -> str:
    """Our own words where the parser's would mislead: it takes a lone BETAS for SAMPLES."""
    if isinstance(error, UnusedCliTokensError):
        return (
            f"Nothing takes {name_some(error.unused_tokens or ())}. "
            "For several values, repeat the flag before each. Quote a value that has spaces."
        )
    command = " ".join(error.command_chain or ())
    if (
        isinstance(error, MissingArgumentError)
        and command in LISTINGS
        and error.argument
        and error.argument.field_info.is_positional_only
    ):
        inputs = " and then ".join(name.upper() for name in find_stage(command).positional)
        return f"An input is missing: {command} takes {inputs}."
    return str(error)


def _fail(message: str, status: int) -> int:
    print(f"pacebridge: {message}", file=sys.stderr)
    return status
