"""The automatic method beside the papers', all with default settings."""

from __future__ import annotations

from functools import partial
from itertools import product

import pandas as pd

from wdmm_cli.datasets.dataset import Dataset
from wdmm_cli.datasets.idx import make_mnist
from wdmm_cli.datasets.modes import make_modes
from wdmm_cli.datasets.readers.read import read_dataset
from wdmm_cli.datasets.toys import make_toy
from wdmm_cli.evaluation.splits import SplitPlan
from wdmm_cli.evaluation.study import Study
from wdmm_cli.learners.names import BASELINE, PAPER_METHODS
from wdmm_cli.learners.selection.methods import Method, make_methods
from wdmm_cli.reproduction.context import Context, method
from wdmm_cli.reproduction.machines import INDOOR, toy_studies
from wdmm_cli.reproduction.regression import IMAGE_SETS, image_name, mode_studies

TOY_TASKS = (("toy-cov", 90, 30), ("toy-cov", 90, 10), ("toy-mod", 30, 30), ("toy-mean", 90, 30))  # toy, n, N
MULTIPLE_INSTANCE = {"musk1": "musk1.arff", "elephant": "elephant_100x100_matlab.mat", "fox": "fox_100x100_matlab.mat"}


def _methods(*singles: str) -> tuple[Method, ...]:
    return tuple(make_methods(["auto", *singles, BASELINE], {}))


def figure3(context: Context) -> pd.DataFrame:
    methods = *make_methods(["auto"], {}), method("smm", "smm-located", location=[0.0, 1.0])
    return context.run(toy_studies(context, methods, 10))


def modes(context: Context) -> pd.DataFrame:
    return context.run(mode_studies(context, tuple(make_methods(["auto"], {}))))


def toys(context: Context) -> pd.DataFrame:
    n_test = context.size(2000, 200)
    studies = [
        Study(
            toy,
            partial(make_toy, toy, n + n_test, size),
            _methods(*PAPER_METHODS),
            SplitPlan((n,), n_test=n_test),
            context.trials(20),
        )
        for toy, n, size in TOY_TASKS
    ]
    n, size = context.size((500, 250), (60, 40))
    draw = partial(make_modes, n + 200, size, 10, 2)
    return context.run(
        [*studies, Study("modes", draw, _methods("sw-krr", "krr:mmd"), SplitPlan((n,), n_test=200), context.trials(20))]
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
                SplitPlan((n,), n_test=2 * n),
                context.trials(5),
            )
            for folder, angle in product(IMAGE_SETS, (None, 30.0))
        ]
    )


def scenes(context: Context) -> pd.DataFrame:
    """Thousands of bags of descriptors are within reach of the embedding metrics alone."""
    classes = context.size(None, INDOOR[::3])
    dataset = context.scenes("descriptors", classes=classes, encoding="descriptors")
    study = Study(
        context.size("scenes15", "scenes2"),
        dataset,
        _methods("krr:moments", "sw-krr"),
        SplitPlan((context.size(1500, 40),)),
        context.trials(5),
    )
    return context.run([study], "balanced_accuracy")


def multiple_instance(context: Context) -> pd.DataFrame:
    folds, trials = SplitPlan(folds=context.size(10, 2)), context.trials(context.size(10, 1))
    return context.run(
        [
            Study(name, read_dataset(context.data / "mil" / file), _methods(*PAPER_METHODS), folds, trials)
            for name, file in MULTIPLE_INSTANCE.items()
        ]
    )


def patients(context: Context) -> pd.DataFrame:
    """The T cells' bags, of about 20,000 points, are within reach of the embedding metrics alone."""
    data, methods, trials = context.data, _methods(*PAPER_METHODS), context.trials(context.size(10, 1))
    kidney = partial(read_dataset, data / "kidney", bag="sampleID")
    glucose = partial(
        read_dataset, data / "glucose", labels=data / "glucose/clinical_data.txt", by_position=True, missing="drop"
    )
    aml = read_dataset(data / "aml", labels=data / "aml/fcs_info.csv", label="Label")
    tcells = read_dataset(data / "tcells", labels=data / "tcells/samples.csv", label="patient")
    plan = context.size(SplitPlan(), SplitPlan((40,), n_test=40))
    return context.run(
        [
            *(Study(f"kidney {label}", kidney(label=label), methods, plan, trials) for label in ("status", "Age")),
            *(Study(f"glucose {label}", glucose(label=label), methods, plan, trials) for label in ("T2DM", "HbA1c")),
            Study("aml", aml, methods, SplitPlan(), trials),
            Study("tcells", tcells, _methods("sw-krr"), SplitPlan(), trials),
        ]
    )


def shuffled(context: Context) -> pd.DataFrame:
    """Each trial has its own shuffle, since trials that shared one would share its luck too."""
    tasks: dict[str, tuple[Dataset | partial[Dataset], SplitPlan, int]] = {
        "toy-cov": (partial(make_toy, "toy-cov", 390), SplitPlan((90,), n_test=300), 3),
        "musk1": (read_dataset(context.data / "mil" / MULTIPLE_INSTANCE["musk1"]), SplitPlan(), 2),
        "kidney status": (read_dataset(context.data / "kidney", bag="sampleID", label="status"), SplitPlan((150,)), 3),
    }
    auto = tuple(make_methods(["auto"], {}))
    studies = [
        Study(name, data, auto, plan, range(trial, trial + 1), permutation=trial)
        for name, (data, plan, _) in tasks.items()
        for trial in context.trials(100)
    ]
    table = context.run(studies, "balanced_accuracy")
    return table.assign(chance=[1 / tasks[name][2] for name in table["dataset"]])
