"""What `record` and `live` share: they run until they are stopped, and show how it goes."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event

from rich.live import Live
from rich.text import Text

from echoform.cli import output
from echoform.errors import EchoformError

_TERMINAL_SECONDS, _LOG_SECONDS = 0.2, 2.0


def check_seconds(seconds: float | None) -> float:
    if seconds is not None and not seconds > 0:
        raise EchoformError(f"--seconds is {seconds:g}", "It has to be above zero.")
    return seconds or float("inf")


@contextmanager
def stopping() -> Iterator[Event]:
    """Ctrl-C or SIGTERM sets the event, so that work ends between two steps. A second one kills."""
    stop = Event()

    def ask(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, ask) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def status(describe: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """A function that shows the status on stderr: in place on a terminal, else now and then."""
    in_place, due = output.stderr.is_terminal, 0.0
    display = Live(console=output.stderr, auto_refresh=False, transient=True, redirect_stdout=False)

    def show() -> None:
        nonlocal due
        if time.monotonic() >= due and (text := output.printable(describe())):
            due = time.monotonic() + (_TERMINAL_SECONDS if in_place else _LOG_SECONDS)
            if in_place:
                display.start()
                display.update(Text(text), refresh=True)
            else:
                output.stderr.print(text, soft_wrap=True)

    try:
        yield show
    finally:
        display.stop()


def rate_and_loss(rate: float | None, loss: float | None) -> str:
    shown = "rate unknown" if rate is None else f"{rate:,.1f} a second"
    return f"{shown}, {'loss unknown' if loss is None else f'{loss:.1%} lost'}"
