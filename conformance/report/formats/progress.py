"""Shows how far a run has come: one live line on a terminal, a few plain lines anywhere else."""

import math
import os
import time
from collections import Counter
from typing import TYPE_CHECKING, TextIO

from conformance.report.text import inert, listed, printable

if TYPE_CHECKING:
    import rich.progress

_LINES = 10
_NAMED = 10
"""One bug can fail every case, and their names would bury the findings."""
_LONGEST_SILENCE = 60


class Progress:
    """With `plain`, each case gets a line. Otherwise only the first that need attention do."""

    def __init__(self, total: int, stream: TextIO, plain: bool = False) -> None:
        self._total = total
        self._stream = stream
        self._running: list[str] = []
        self._outcomes: Counter[str] = Counter()
        self._plain = plain
        self._last_line = time.monotonic()
        live = not plain and stream.isatty() and os.environ.get("TERM") != "dumb"
        self._live = _live_line(total, stream) if live else None

    def started(self, case: str) -> None:
        self._running.append(case)
        self._refresh()

    def finished(self, case: str, outcome: str) -> None:
        if case in self._running:
            self._running.remove(case)
        self._outcomes[outcome] += 1
        self._refresh()
        done = self._outcomes.total()
        count = f"[{done:{len(str(self._total))}}/{self._total}]"
        notable = outcome in ("fail", "inconclusive") and self._outcomes[outcome] <= _NAMED
        if self._plain or notable:
            self.note(f"{count} {outcome:4}  {case}")
        elif self._live is None and self._line_is_due(done):
            self._last_line = time.monotonic()
            self.note(f"{count} {', '.join(f'{k} {n}' for k, n in self._outcomes.most_common())}")

    def _line_is_due(self, done: int) -> bool:
        step = math.ceil(self._total / _LINES) or 1
        silent = time.monotonic() - self._last_line
        return done in (1, self._total) or done % step == 0 or silent > _LONGEST_SILENCE

    def note(self, text: str) -> None:
        text = inert("\n".join(map(printable, text.split("\n"))))
        if self._live:
            self._live.console.out(text, highlight=False)
        else:
            print(text, file=self._stream, flush=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _refresh(self) -> None:
        if self._live:
            [task], running = self._live.task_ids, printable(listed(self._running, 2))
            self._live.update(task, completed=self._outcomes.total(), description=running)


def _live_line(total: int, stream: TextIO) -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console
    from rich.table import Column

    running = Column(no_wrap=True, overflow="ellipsis", ratio=1)
    display = progress.Progress(
        progress.BarColumn(bar_width=20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False, table_column=running),
        console=Console(file=stream, no_color=bool(os.environ.get("NO_COLOR"))),
        refresh_per_second=4,
        transient=True,
        expand=True,
        # pytest captures these streams, and swaps them as it pleases.
        redirect_stdout=False,
        redirect_stderr=False,
    )
    display.add_task("", total=total)
    display.start()
    display.console.show_cursor(True)  # A killed run could not show it again.
    return display
