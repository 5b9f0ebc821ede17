"""Whether a score has a duller cause than the points: the bags' sizes, their batches, or a column that went unused."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from wdmm_cli.datasets.dataset import Dataset
from wdmm_cli.errors import InputError
from wdmm_cli.evaluation.scoring import Scorer
from wdmm_cli.evaluation.sizes import can_resize, sizes_vary, with_equal_sizes
from wdmm_cli.evaluation.splits import SplitPlan, Splitter, in_mixed_batch
from wdmm_cli.evaluation.summary import COVARIATES_BASELINE, LEVEL, SIZE_BASELINE, Score, best_of
from wdmm_cli.evaluation.trials import Watcher
from wdmm_cli.learners.measuring.covariates import MOST_LEVELS
from wdmm_cli.learners.selection.methods import Method, make_methods

EQUAL_SIZES, NEW_BATCHES = "equal sizes", "new batches"
FEWEST_BATCHES, MOST_FOLDS = 3, 5  # for holding out whole batches
AS_WELL = 0.05  # of concordance: a column that comes this near the model predicts about as well
COLUMN_TAIL = 0.2  # shared among the columns; lenient, since naming a column costs less than missing a confounder
PROBED_BAGS = 1000  # a column is tested on about this many, in three trials at most


@dataclass
class Checked:
    """The scores at the largest sizes: of the data as they are, and under each check that was called for."""

    plain: list[Score]
    size: Score | None = None  # size-baseline, if size predicts the label
    resized: bool = False  # whether the bags were then cut to one size; if they cannot be, they must add to `size`
    equal_sizes: list[Score] = field(default_factory=list)
    new_batches: list[Score] = field(default_factory=list)
    columns: dict[str, Score] = field(default_factory=dict)  # that predict about as well as the best method
    notes: list[str] = field(default_factory=list)

    @property
    def decisive(self) -> list[Score]:
        """The scores that a claim about the points may rest on."""
        return self.equal_sizes if self.resized else self.plain


def run_checked(scorer: Scorer, dataset: Dataset, methods: list[Method]) -> tuple[list[Score], Checked]:
    """Every score of the methods, with size-baseline's if size predicts the label, and the checks."""
    last, cut = scorer.largest(dataset)
    probe = replace(last, permutations=0, watcher=Watcher())
    size, by_batches = _size_score(probe, cut), _batch_folds(cut) >= FEWEST_BATCHES
    if size and all(method.name.lower() != SIZE_BASELINE for method in methods):
        methods = [*methods, size.method]
    resized = size is not None and can_resize(cut)
    scorer.watcher.stage("", resized + by_batches)
    reference = SIZE_BASELINE if size and not resized and not cut.examples.covariates else COVARIATES_BASELINE
    scores, plain = scorer.scores(dataset, methods, "", reference)
    checked = Checked(plain, size, resized, columns=_rival_columns(probe, cut, best_of(plain)))
    # The checks cost a training each, so they are made for the winner and for the search, whose finding is shown.
    retried = [one.method for one in plain if one is best_of(plain) or not (one.method.machine and one.method.bags)]
    tails = {one.method: one.tail for one in plain}

    def again(scorer: Scorer, dataset: Dataset, methods: list[Method], check: str, reference: str) -> list[Score]:
        """The winner was picked among all the methods, and still pays for them."""
        found = _attempt(scorer, dataset, methods, check, reference, checked.notes)
        return [replace(one, tail=tails.get(one.method, one.tail)) for one in found]

    if size and resized:
        scorer.watcher.stage(EQUAL_SIZES, by_batches)
        # A panel that is absent has no size to make equal, so its absence stays a baseline.
        absent = not cut.examples.covariates and not cut.examples.sizes.all()
        cut, reference = with_equal_sizes(cut, scorer.seed), SIZE_BASELINE if absent else COVARIATES_BASELINE
        beside = [size.method] if absent and all(one.name.lower() != SIZE_BASELINE for one in retried) else []
        checked.equal_sizes = again(last, cut, retried + beside, EQUAL_SIZES, reference)
    if (folds := _batch_folds(cut)) >= FEWEST_BATCHES:
        scorer.watcher.stage(NEW_BATCHES, 0)
        by_batch = replace(last, plan=SplitPlan(folds=folds, by_batch=True), trials=1, permutations=0)
        checked.new_batches = again(by_batch, cut, retried, NEW_BATCHES, COVARIATES_BASELINE)
    elif cut.batches is not None:
        checked.notes.append(
            f"The scores compare bags within each batch. A study with {FEWEST_BATCHES} or more batches, which each "
            "hold different labels and share no group, also gets a score on batches that were left out of training."
        )
    return scores + checked.equal_sizes + checked.new_batches, checked


def _attempt(
    scorer: Scorer, dataset: Dataset, methods: Sequence[Method], check: str, reference: str, notes: list[str]
) -> list[Score]:
    try:
        return scorer.scores(dataset, methods, check, reference)[1]
    except InputError as error:  # the scores that were asked for still stand
        notes.append(f"There is no score for {check}. {error}")
        return []


def _size_score(scorer: Scorer, dataset: Dataset) -> Score | None:
    if not sizes_vary(dataset):
        return None
    score = scorer.scores(dataset, make_methods([SIZE_BASELINE], {}))[1][0]
    return score if score.beats_chance(LEVEL) else None


def _batch_folds(dataset: Dataset) -> int:
    if dataset.batches is None:
        return 0
    splitter = Splitter(dataset, SplitPlan(by_batch=True))
    return min(MOST_FOLDS, len(np.unique(splitter.blocks[splitter.testable & in_mixed_batch(dataset)])))


def _rival_columns(scorer: Scorer, dataset: Dataset, best: Score) -> dict[str, Score]:
    """Each unused column is tried as the only covariate, on the same splits."""
    most = min(MOST_LEVELS, len(dataset.ids) / 2)  # text with more values than this is a name
    columns = {
        name: values
        for name, values in dataset.facts.items()
        if (count := len(pd.unique(values))) > 1 and (values.dtype.kind == "f" or count <= most)
    }
    trials = min(scorer.trials, 3, -(-3 * PROBED_BAGS // len(dataset.ids)))
    scorer, methods, found = replace(scorer, trials=trials), make_methods([COVARIATES_BASELINE], {}), {}
    for name, values in columns.items():
        alone = replace(dataset, examples=replace(dataset.examples, covariates={name: values}))
        for score in _attempt(scorer, alone, methods, "", "", []):
            if score.concordance >= best.concordance - AS_WELL and score.beats_chance(COLUMN_TAIL / (1 + len(columns))):
                found[name] = score
    return dict(sorted(found.items(), key=lambda item: -item[1].concordance))
