"""The automatic method beside the papers', all with default settings."""

from __future__ import annotations

from functools import partial
from itertools import product

import pandas as pd

from wdmm_cli.datasets.idx import make_mnist
from wdmm_cli.datasets.modes import make_modes
from wdmm_cli.datasets.readers.read import read_dataset
from wdmm_cli.datasets.toys import make_toy
from wdmm_cli.experiments.papers.context import Context, method
from wdmm_cli.experiments.papers.machines import INDOOR, toy_studies
from wdmm_cli.experiments.papers.regression import IMAGE_SETS, image_name
from wdmm_cli.experiments.splits import Plan
from wdmm_cli.experiments.study import Study
from wdmm_cli.learners.methods import Method, make_methods
from wdmm_cli.learners.names import BASELINE, PAPER_METHODS

TOY_TASKS = (("toy-cov", 90, 30), ("toy-cov", 90, 10), ("toy-mod", 30, 30), ("toy-mean", 90, 30))  # toy, n, N
MULTIPLE_INSTANCE = {"musk1": "musk1.arff", "elephant": "elephant_100x100_matlab.mat", "fox": "fox_100x100_matlab.mat"}


def _methods(*singles: str) -> tuple[Method, ...]:
    return tuple(make_methods(["auto", *singles, BASELINE], {}))


def figure3(context: Context) -> pd.DataFrame:
    methods = *make_methods(["auto"], {}), method("smm", "smm-located", location=[0.0, 1.0])
    return context.run(toy_studies(context, methods, 3))


def toys(context: Context) -> pd.DataFrame:
    n_test = context.size(2000, 200)
    studies = [
        Study(
            toy,
            partial(make_toy, toy, n + n_test, size),
            _methods(*PAPER_METHODS),
            Plan((n,), n_test=n_test),
            context.trials(20),
        )
        for toy, n, size in TOY_TASKS
    ]
    n, size = context.size((500, 250), (60, 40))
    draw = partial(make_modes, n + 200, size, 10, 2)
    return context.run(
        [*studies, Study("modes", draw, _methods("sw-krr", "krr:mmd"), Plan((n,), n_test=200), context.trials(10))]
    )


def images(context: Context) -> pd.DataFrame:
    """Transport between half a million pairs of images would take hours a trial, so WDMM is left out."""
    n = context.size(1000, 100)
    return context.run(
        [
            Study(
                image_name(folder, angle),
                partial(make_mnist, context.data / folder, 3 * n, angle),
                _methods("sw-krr", "smm"),
                Plan((n,), n_test=2 * n),
                context.trials(5),
            )
            for folder, angle in product(IMAGE_SETS, (None, 30.0))
        ]
    )


def scenes(context: Context) -> pd.DataFrame:
    """Bags of thousands of descriptors are within reach of the embedding metrics alone."""
    classes = context.size(None, INDOOR[::3])
    dataset = context.scenes("descriptors", classes=classes, encoding="descriptors")
    study = Study(
        context.size("scenes15", "scenes2"),
        dataset,
        _methods("sw-krr"),
        Plan((context.size(1500, 40),)),
        context.trials(5),
    )
    return context.run([study], "balanced_accuracy")


def tables(context: Context) -> pd.DataFrame:
    methods, folds = _methods(*PAPER_METHODS), Plan(folds=context.size(10, 2))
    studies = [
        Study(name, read_dataset(context.data / "mil" / file), methods, folds, context.trials(context.size(3, 1)))
        for name, file in MULTIPLE_INSTANCE.items()
    ]
    for label in ("status", "Age"):
        kidney = read_dataset(context.data / "kidney", bag="sampleID", label=label)
        studies.append(
            Study(f"kidney {label}", kidney, methods, context.size(Plan(), Plan((60,), n_test=60)), context.trials(3))
        )
    return context.run(studies)
