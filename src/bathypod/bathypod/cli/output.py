"""How commands show results, notes and progress. Answers go to stdout, and everything else to stderr."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from rich import progress
from rich.console import Console
from rich.table import Table

from bathypod.base.results import Fact, Progress, Result, answer_of, log

# No markup, so that a name from a user's file is printed as it was written.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(markup=False, emoji=False, highlight=False, stderr=True, soft_wrap=True)


def show(result: Result, as_json: bool, *more: Fact) -> None:
    """Print a result as one JSON object, or else its problems, its facts and any `more`."""
    if as_json:
        print_json(answer_of(result))
    else:
        problems = [("problem", problem) for problem in getattr(result, "problems", ())]
        print_facts([*problems, *result.facts(), *more])


def print_json(answer: Mapping[str, Any]) -> None:
    """Print strict JSON. NumPy values become plain ones."""
    print(json.dumps(answer, allow_nan=False, default=lambda value: value.tolist()))


def print_facts(facts: Iterable[Fact]) -> None:
    """Print labels beside their values."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold")
    table.add_column(overflow="fold")
    for label, value in facts:
        table.add_row(label, value)
    stdout.print(table)


@contextmanager
def progress_bar(label: str, total: float = 1.0) -> Iterator[Progress]:
    """Yield a function to pass as `progress`. The bar appears at its first call, so bad input shows none."""
    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress(
        progress.TextColumn(label, markup=False), *columns, console=stderr, redirect_stdout=False
    )
    task = bar.add_task(label, total=total)
    with ExitStack() as shown:

        def advance(done: float) -> None:
            if not bar.live.is_started:
                shown.enter_context(bar)
            bar.update(task, completed=done)

        yield advance
        bar.update(task, completed=total)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(record.getMessage())


@contextmanager
def shown_notes() -> Iterator[None]:
    """Show what the library logs in this block: its notes, and the stages of its work."""
    handler, level = _NoteHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
