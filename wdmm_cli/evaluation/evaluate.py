"""`evaluate`: from labelled bags to a run, with its tables and its findings."""

from __future__ import annotations

import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from wdmm_cli import progress
from wdmm_cli.datasets.dataset import Dataset, listed
from wdmm_cli.datasets.given import as_dataset
from wdmm_cli.datasets.registry import generator_of
from wdmm_cli.errors import InputError
from wdmm_cli.evaluation.checks import run_checked
from wdmm_cli.evaluation.costs import affordable
from wdmm_cli.evaluation.forecast import Forecast
from wdmm_cli.evaluation.outcomes import PACKAGES
from wdmm_cli.evaluation.overview import winning_overview
from wdmm_cli.evaluation.populations import population_tables
from wdmm_cli.evaluation.runs import Run
from wdmm_cli.evaluation.scoring import Scorer
from wdmm_cli.evaluation.shuffles import site_notes
from wdmm_cli.evaluation.splits import SplitPlan, Splitter, in_mixed_batch
from wdmm_cli.evaluation.summary import COVARIATES_BASELINE, best_of
from wdmm_cli.evaluation.tables import bags_table, predictions_table, samples_table, scores_table
from wdmm_cli.evaluation.wording import findings, search_finding, verdict
from wdmm_cli.learners.names import BASELINE, PAPER_METHODS
from wdmm_cli.learners.selection.folds import refuse_confounded
from wdmm_cli.learners.selection.methods import Method, make_methods
from wdmm_cli.learners.tasks.registry import make_task
from wdmm_cli.parallel import lending

TRIALS = 10
SUMMARY_BASELINES = ("frequency-baseline", "quantile-baseline")  # what the user might have done without wdmm


def evaluate(
    data: Any,
    labels: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    methods: str | Sequence[str] | None = None,
    params: Mapping[str, Any] | None = None,
    batches: ArrayLike | None = None,
    events: ArrayLike | None = None,
    covariates: Any = None,
    task: str | None = None,
    split: ArrayLike | None = None,
    folds: int | None = None,
    train_sizes: int | Sequence[int] = (),
    bag_sizes: int | Sequence[int] = (),
    trials: int | None = None,
    permutations: int = 0,
    scale: str = "auto",
    templates: int | None = None,
    max_points: int | None = None,
    balanced: bool = False,
    metrics: str | Sequence[str] | None = None,
    effort: float = 1.0,
    seed: int = 0,
    n_jobs: int | None = -1,
    cache: str | Path | None = None,
) -> Run:
    """Compare methods on held-out bags, beside chance and baselines, as `wdmm evaluate` does.

    Parameters
    ----------
    data : Dataset or bags
        What `read_dataset` returns, a `Bags`, or a list of arrays of shape (n_points, n_features).
    labels, groups, batches, events, split : arrays of shape (n_bags,), optional
        Each replaces what a dataset has. Bags of one group stay on one side of every split, and scores compare bags
        within a batch. With `events`, which are 1 where the event was seen, the labels are times. `split` says
        "train" or "test".
    methods : list of str, optional
        Names such as "auto", "smm" or "krr:hellinger". By default the papers' methods, `auto` and the baselines, and
        then a method that would take too long sees each bag as fewer weighted centres.
    params : dict, optional
        A value, or a list of values to choose among, for parameters of those methods.
    covariates : data frame or dict of arrays, optional
        Numbers or categories, such as age and sex, that join the models.
    task : "classification" or "regression", optional
        By default, told from the labels.
    folds : int, optional
        Make each trial a cross-validation with this many folds, instead of holding out a third.
    train_sizes, bag_sizes : list of int, optional
        Score at each of these numbers of training bags, and of points in a bag.
    trials : int, optional
        By default 10, or 1 with `folds` or a given split.
    permutations : int, default 0
        The number of shuffles of the labels, for a p-value.
    scale, templates, max_points, balanced, metrics, effort, seed : optional
        As the command's options of these names.
    n_jobs : int, default -1
        The cores to use, or -1 for all. The result is the same.
    cache : path, optional
        A folder that keeps distances and finished trials, so that a second call resumes.

    Returns
    -------
    Run
        Its `summary`, `results` and `predictions` are data frames, and its `findings` are sentences. `save(folder)`
        writes what `wdmm plot` draws. docs/evaluation.md describes every column.

    See Also
    --------
    compare : Whether the labels differ, and in which populations, without training a model.
    AutoClassifier : The method `auto`, to fit on all the bags.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> labels = ["narrow", "wide"] * 15
    >>> bags = [rng.normal(0, 1 if label == "narrow" else 3, (40, 2)) for label in labels]
    >>> run = evaluate(bags, labels, methods=["sw-krr"], trials=3)
    >>> run.summary.set_index("method")["accuracy"]["sw-krr"].item()
    1.0
    >>> run.findings[-1]
    'The bags predict the label better than luck would.'
    """
    dataset = as_dataset(
        data, labels, task=task, covariates=covariates, groups=groups, batches=batches, events=events, split=split
    )
    options: dict[str, Any] = {"scale": scale, "templates": templates, "max_points": max_points, "balanced": balanced}
    options |= {"auto_metrics": metrics, "effort": effort}
    chosen = _methods(dataset, methods, params or {}, options)
    _whole({"folds": (folds, 2), "trials": (trials, 1), "permutations": (permutations, 0), "seed": (seed, 0)})
    plan, sizes = _plan(dataset, folds, _sizes("train_sizes", train_sizes), _sizes("bag_sizes", bag_sizes))
    trials = trials or (1 if plan.folds or plan.given else TRIALS)
    scorer = Scorer(plan, trials, sizes, permutations, seed, n_jobs, None if cache is None else Path(cache))
    notes, examples = _design_notes(dataset, plan), scorer.largest(dataset)[1].examples
    notes += site_notes(dataset) if permutations else []
    chosen, cuts = (chosen, []) if methods else affordable(chosen, examples)
    for note in (notes := notes + cuts):
        progress.note(note)
    forecast = Forecast(examples)
    with progress.forecast("Evaluating", forecast.seconds_left):
        scores, checked = run_checked(replace(scorer, watcher=forecast), dataset, chosen)
    for note in checked.notes:
        progress.note(note)

    best, last = (
        best_of(checked.decisive or checked.plain),
        [*checked.plain, *checked.equal_sizes, *checked.new_batches],
    )
    rows = [one.row | ({"finding": search_finding(checked, one)} if one in last else {}) for one in scores]
    metric, distances = winning_overview(best, seed, n_jobs, scorer.cache)
    tables = {"results": scores_table(scores), "summary": pd.DataFrame(rows), "predictions": predictions_table(last)}
    tables |= {"bags": bags_table(dataset), "distances": distances}
    with lending(n_jobs):
        tables |= population_tables(dataset, checked.decisive)
    if (generator := generator_of(dataset)) and generator.bag_sizes:
        tables["samples"] = samples_table(dataset)
    settings = {"methods": [method.name for method in chosen], "trials": trials, "permutations": permutations}
    settings |= {"folds": folds, "given_split": plan.given, "train_sizes": plan.train_sizes, "bag_sizes": sizes}
    about = {
        "task": dataset.task,
        "seed": seed,
        "metric": metric,
        "measure": best.held.headline,
        "best": best.method.name,
        **dict(zip(("clear", "verdict"), verdict(checked), strict=True)),
        "findings": list(findings(checked)),
        "notes": [*dataset.notes, *notes, *checked.notes],
        "dataset": _described(dataset),
        "settings": settings | options | {"params": dict(params or {})},
        "versions": {"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
    }
    return Run(dataset.name, about, tables)


def _methods(
    dataset: Dataset, given: str | Sequence[str] | None, params: Mapping[str, Any], options: dict[str, Any]
) -> list[Method]:
    names = [name.strip() for text in ([given] if isinstance(given, str) else given or ()) for name in text.split(",")]
    summaries = () if names or generator_of(dataset) else SUMMARY_BASELINES
    names = names or [*PAPER_METHODS, "auto"]
    grids = {key: list(value) if isinstance(value, list | tuple) else [value] for key, value in params.items()}
    baselines = [BASELINE, *summaries, *[COVARIATES_BASELINE] * bool(dataset.examples.covariates)]
    baselines = [name for name in baselines if name not in map(str.lower, names)]
    return make_methods(names, grids, **options) + make_methods(baselines, {}, **options)


def _whole(numbers: Mapping[str, tuple[Any, int]]) -> None:
    for name, (value, least) in numbers.items():
        if value is not None and not (isinstance(value, int | np.integer) and value >= least):
            raise InputError(f"{name} has the value {value!r}. Give a whole number of at least {least}.")


def _sizes(name: str, given: Any) -> tuple[int, ...]:
    sizes = [] if given is None else np.ravel(given).tolist()
    for size in sizes:
        _whole({name: (size, 1)})
    return tuple(sorted(set(sizes)))


def _plan(
    dataset: Dataset, folds: int | None, train_sizes: tuple[int, ...], bag_sizes: tuple[int, ...]
) -> tuple[SplitPlan, tuple[int, ...]]:
    """How to split, and the sizes to cut bags to. What is left open is as the dataset's generator, if any, has it."""
    plan, largest = (
        SplitPlan(train_sizes, folds, dataset.is_test is not None),
        int(dataset.examples.sizes[..., 0].max()),
    )
    if folds and (plan.given or train_sizes):
        raise InputError("--folds sets the training bags itself. Leave out --split and --train-sizes, or --folds.")
    if max(bag_sizes, default=0) > largest:
        raise InputError(f"The largest bag of {dataset.name} has {largest} points. Lower --bag-sizes.")
    if generator := generator_of(dataset):
        bag_sizes = bag_sizes or tuple(size for size in generator.bag_sizes if size <= largest)
        if plan == SplitPlan():
            plan = SplitPlan(tuple(size for size in generator.train_sizes if size <= len(dataset.ids) * 0.75))
    return plan, bag_sizes


def _design_notes(dataset: Dataset, plan: SplitPlan) -> list[str]:
    """What the design keeps from being scored. Labels that no split could learn from are refused."""
    assert dataset.labels is not None
    lone, notes = Splitter(dataset, plan).lone, []
    make_task(dataset.task, dataset.labels, events=dataset.events)
    refuse_confounded(dataset.labels, dataset.batches)
    if dataset.batches is not None and len(pure := np.unique(dataset.batches[~in_mixed_batch(dataset)])):
        notes.append(f"These batches hold one label only, so they say nothing of how labels differ: {listed(pure)}.")
    if lone.any() and not lone.all() and not plan.given:
        names = listed(np.unique(dataset.labels[lone]))
        notes.append(f"These classes have one bag or group only, so they are trained on but never tested: {names}.")
    return notes


def _described(dataset: Dataset) -> dict[str, Any]:
    features = {panel.name: panel.bags.features for panel in dataset.examples.panels}
    read = {key: value for key, value in dataset.provenance.items() if key in ("columns", "left_out", "recipe")}
    return {"summary": dataset.summary(), "features": features, "covariates": list(dataset.examples.covariates)} | read
