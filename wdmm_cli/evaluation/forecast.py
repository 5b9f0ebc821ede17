"""One time left for a whole evaluation, and each method's score as soon as its trials are done."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cache, partial
from threading import Lock
from time import monotonic

import numpy as np

from wdmm_cli import progress
from wdmm_cli.evaluation.costs import cost_of
from wdmm_cli.evaluation.outcomes import Outcome
from wdmm_cli.evaluation.trials import Turn, Watcher
from wdmm_cli.evaluation.wording import TITLES, number
from wdmm_cli.examples import Examples
from wdmm_cli.learners.selection.methods import Method
from wdmm_cli.pairwise.fingerprint import identity

QUIET_SECONDS = 5.0  # a run that ends sooner shows only its table
OVERRUN = 1.3  # a trial that has outlasted its estimate is expected to take this many times what it has so far

Kind = tuple[str, str]  # a method's name, and "first", "later" or "shuffled"


class Forecast(Watcher):
    """Starts from each method's planned cost, and corrects that by what its finished trials really took.

    A method's first trial compiles, and measures distances that the later ones reuse, so the two kinds are corrected
    apart. Methods that measure alike share their distances, and the first of them is charged.
    """

    def __init__(self, examples: Examples) -> None:
        self._checks = 0  # that are still to start; each repeats the trials of about one method
        self._aside = ""  # what follows a method's name
        self._cost, self._count = cache(partial(cost_of, examples=examples)), len(examples)
        self._due, self._planned, self._taken = (defaultdict[Kind, float](float) for _ in range(3))
        self._payers: dict[Hashable, Method] = {}
        self._searches: set[str] = set()
        self._lanes, self._lock = 1, Lock()
        self._running: dict[Turn, float] = {}  # and since when
        self._start = monotonic()

    def stage(self, check: str, checks_left: int) -> None:
        self._aside, self._checks = f" ({check})" if check else "", checks_left

    def expect(self, turns: Sequence[Turn], lanes: int) -> None:
        plans = [self._plan(turn) for turn in turns]
        with self._lock:
            self._lanes = lanes
            self._searches |= {turn.method.name for turn in turns if turn.method.machine is None}
            for kind, seconds in plans:
                self._due[kind] += seconds

    def begin(self, turn: Turn) -> None:
        with self._lock:
            self._running[turn] = monotonic()

    def finish(self, turn: Turn, outcome: Outcome) -> None:
        kind, seconds = self._plan(turn)
        with self._lock:
            self._running.pop(turn, None)
            self._due[kind] -= seconds
            self._planned[kind] += seconds
            self._taken[kind] += outcome.seconds

    def score(self, turn: Turn, outcomes: Sequence[Outcome]) -> None:
        measure = next((name for name in TITLES if all(name in one.measures for one in outcomes)), None)
        if measure and monotonic() - self._start > QUIET_SECONDS:
            value, chance = (
                number(measure, np.mean([getattr(one, name)[measure] for one in outcomes]))
                for name in ("measures", "chance")
            )
            progress.note(f"{turn.method.name}{self._aside}: {TITLES[measure]} {value}, against {chance} by chance")

    def seconds_left(self) -> float:
        with self._lock:
            ratios = {kind: self._taken[kind] / planned for kind, planned in self._planned.items()}
            running = [(*self._plan(turn), monotonic() - since) for turn, since in self._running.items()]
            for kind, planned, age in running:
                if OVERRUN * age > planned * self._ratio(kind, ratios):
                    ratios[kind] = OVERRUN * age / planned
            left, whole = -sum(age for *_, age in running), defaultdict[str, float](float)
            for kind, due in self._due.items():
                left += due * self._ratio(kind, ratios)
                whole[kind[0]] += (due + self._planned.get(kind, 0)) * self._ratio(kind, ratios)
            return max(0.0, round(left + self._checks * max(whole.values(), default=0), 6)) / self._lanes

    def _plan(self, turn: Turn) -> tuple[Kind, float]:
        study, method, cost = turn.study, turn.method, self._cost(turn.method)
        measuring = *map(identity, method.metrics), method.max_points, method.scale
        if cost.pairs and self._payers.setdefault(measuring, method).name != method.name:
            cost = cost._replace(pairs=0, once=0)
        if study.permutation is not None:
            kind, seconds = "shuffled", cost.rest
        else:
            first = turn.trial == study.trials[0] and turn.size == study.plan.sizes[0]
            kind, seconds = "first" if first else "later", cost.seconds(first=first)
        seconds += ((study.plan.folds or 1) - 1) * cost.seconds(first=False)
        return (method.name, kind), seconds * (turn.size / (self._count * 2 / 3) if turn.size else 1)

    def _ratio(self, kind: Kind, ratios: dict[Kind, float]) -> float:
        """Time taken over time planned: for this kind, or else for this method, or else as is typical of the rest.

        Only a search repeats most of its work. Another method's slow start says little of its later trials.
        """
        if kind in ratios:
            return ratios[kind]
        own = [ratio for other, ratio in ratios.items() if other[0] == kind[0]]
        typical = statistics.median_low([1.0, *ratios.values()])
        return min(own) if own and kind[0] in self._searches else min([typical, *own])
