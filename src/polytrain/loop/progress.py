"""The progress bar, on standard error."""

import contextlib
import math
from collections.abc import Callable, Iterator

from polytrain.loop.status import Status


@contextlib.contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[Status], None]]:
    """A function that moves the bar. The bar is drawn only on a terminal or in a notebook."""
    if not shown:
        yield lambda status: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = BarColumn(24), TaskProgressColumn(), TimeElapsedColumn(), "{task.description}"
    hidden = not (console.is_terminal or console.is_jupyter)
    with Progress(
        *columns, console=console, transient=True, disable=hidden, redirect_stdout=False
    ) as bar:
        task = bar.add_task("compiling", total=1)
        yield lambda status: bar.update(task, completed=status.progress, description=_say(status))


def _say(status: Status) -> str:
    best = "" if math.isnan(status.validation) else f"  best validation {status.validation:.4g}"
    return f"step {status.step:,}  loss {status.loss:.4g}{best}"
