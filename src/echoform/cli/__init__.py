"""The command line: arguments and printing. Commands import what they need when they run."""

import os
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from echoform.errors import EchoformError

UNUSABLE_INPUT = 2
INTERRUPTED = 130

app = App(
    name="echoform",
    help="Sense people with radio.",
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_value",
)
app.command("echoform.cli.demo:demo", name="demo", help="Simulate a scene and run a model on it.")
app.command("echoform.cli.inspect:inspect", name="inspect", help="Show what is in a capture.")
app.command(
    "echoform.cli.convert:convert", name="convert", help="Write a capture as HDF5, NPZ or MAT."
)
app.command("echoform.cli.record:record", name="record", help="Record sources to HDF5.")
app.command("echoform.cli.live:live", name="live", help="Watch a source, and run a model on it.")
app.command("echoform.cli.pose:app", name="pose", help="Dense body pose from WiFi.")
app.command("echoform.cli.hands:app", name="hands", help="Hand shapes from a 60 GHz radar.")
app.command("echoform.cli.face:app", name="face", help="Face verification with a 60 GHz radar.")


def _refuse_help_as_verdict(words: list[str]) -> None:
    """A command that is declared `-> int` gives a verdict by its exit status. Help exits with 0,
    which a script that passed on the name "-h" would take for acceptance."""
    flags = *app.help_flags, *app.version_flags
    names, (*_, command), _ = app.parse_commands([word for word in words if word not in flags])
    declared = getattr(command.default_command, "__annotations__", {})
    if declared.get("return") is int and len(words) > len(names) + 1:
        remedy = "Give --help alone, or put -- before a name that starts with a dash."
        raise EchoformError("nothing was run, and nobody was verified", remedy)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: see echoform.threads
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        status = app(words, exit_on_error=False)
        if status is None:
            _refuse_help_as_verdict(words)
    except CycloptsError:  # cyclopts has printed it
        return UNUSABLE_INPUT
    except (EchoformError, OSError) as error:
        from echoform.cli.output import printable

        if isinstance(error, OSError) and error.filename:
            error = EchoformError(error.strerror or "it cannot be used", path=error.filename)
        print(f"echoform: {printable(str(error))}", file=sys.stderr)
        return UNUSABLE_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return status if isinstance(status, int) else 0
