"""Progress on stderr: bars in a terminal, a plain line now and then in a log, and nothing for short work."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING

import click

from wdmm_cli.progress import Advance, Listener, time_text

if TYPE_CHECKING:
    from rich.live import Live

TICK_SECONDS = 0.2
BAR_AFTER = 1.0  # seconds of a task before it gets a bar
LINE_AFTER = 5.0  # and before a log's first line; the gaps then grow with the task's age, up to LINE_EVERY
LINE_EVERY = 120.0
MOST_BARS = 6


@dataclass(eq=False)
class _Task:
    description: str
    total: float
    start: float
    share: float = 0.0
    moved: float = 0.0  # when the share last grew
    first: tuple[float, float] | None = None  # those two after the first step

    def advance(self, amount: float, now: float) -> None:
        self.share, self.moved = min(1.0, self.share + amount / (self.total or 1)), now
        self.first = self.first or (self.share, now)

    def status(self, now: float) -> str:
        left = 0.0
        if self.first and self.share:
            # The first step often includes compiling, so it is left out as soon as the rest can be trusted.
            share, since = self.first if self.share > 8 * self.first[0] else (0.0, self.start)
            left = (1 - self.share) * (self.moved - since) / (self.share - share) - (now - self.moved)
        rest = f"{time_text(left)} left" if left >= 1 else f"{time_text(now - self.start)} so far"
        return f"{self.share:.0%}, {rest}"


@dataclass(eq=False)
class Bars(Listener):
    """Any thread may start and advance tasks. That only takes a note; one thread of its own does the drawing."""

    _tasks: list[_Task] = field(default_factory=list)
    _said: set[str] = field(default_factory=set)
    _lock: threading.RLock = field(default_factory=threading.RLock)
    _closed: threading.Event = field(default_factory=threading.Event)
    _ticker: threading.Thread | None = None
    _live: Live | None = None
    _last_line: float = 0.0

    @contextmanager
    def task(self, description: str, total: float) -> Iterator[Advance]:
        task = _Task(description, total, monotonic())

        def advance(amount: float) -> None:
            with self._lock:
                task.advance(amount, monotonic())

        with self._lock:
            self._tasks.append(task)
            if self._ticker is None:
                self._ticker = threading.Thread(target=self._tick, daemon=True)
                self._ticker.start()
        try:
            yield advance
        finally:
            with self._lock:
                self._tasks.remove(task)
                if not self._older_than(BAR_AFTER):  # at once, since the command may print next
                    self._erase()

    def note(self, message: str) -> None:
        with self._lock:
            if message not in self._said:  # every trial of a run may have the same thing to say
                self._said.add(message)
                self._erase()
                click.echo(message, err=True)

    def close(self) -> None:
        """Stop drawing, and give the terminal its cursor back."""
        with self._lock:
            self._closed.set()
            self._erase()

    def _tick(self) -> None:
        draw = self._draw if sys.stderr.isatty() else self._log
        while not self._closed.wait(TICK_SECONDS):
            with self._lock:
                if not self._closed.is_set() and (tasks := self._older_than(BAR_AFTER)):
                    draw(tasks[:MOST_BARS], monotonic())

    def _older_than(self, seconds: float) -> list[_Task]:
        return [task for task in self._tasks if monotonic() - task.start >= seconds]

    def _log(self, tasks: list[_Task], now: float) -> None:
        age = now - tasks[0].start
        if age >= LINE_AFTER and now - self._last_line >= min(max(LINE_AFTER, age / 2), LINE_EVERY):
            self._last_line = now
            click.echo("; ".join(f"{task.description}: {task.status(now)}" for task in tasks), err=True)

    def _draw(self, tasks: list[_Task], now: float) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        table = Table.grid(padding=(0, 2))
        for task in tasks:
            table.add_row(Text(task.description), ProgressBar(1, task.share, width=30), Text(task.status(now)))
        if self._live is None:
            # Text for a terminal goes above the bars; text for a pipe or a file must stay on stdout.
            console, redirect = Console(stderr=True), sys.stdout.isatty()
            self._live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=redirect)
            self._live.start()
        self._live.update(table, refresh=True)

    def _erase(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None
