"""Progress bars for reading takes and training on them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from echoform.cli import output
from echoform.learn.budget import Status


@contextmanager
def training_progress() -> Iterator[tuple[Callable[[int], None], Callable[[Status], None]]]:
    """Yields what to call for each take, with their number, and for each step."""
    with output.progress() as progress:
        reading = progress.add_task("Reading", total=None)
        training = progress.add_task("Training", total=1, start=False)

        def on_step(status: Status) -> None:
            if status.resumed_at == status.step - 1:
                output.warn(f"Resumed at step {status.resumed_at:,}.")
            if not progress.console.is_terminal and status.step % 500 == 0:
                output.warn(f"Step {status.step:,}, {status.share:.0%}: loss {status.loss:.2f}")
            progress.start_task(training)
            title = f"Training, loss {status.loss:.2f}"
            progress.update(training, completed=status.share, description=title)

        yield lambda takes: progress.update(reading, total=takes, advance=1), on_step
