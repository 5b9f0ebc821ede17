"""Tasks on public data. The manual's page on learning credits its makers."""

from __future__ import annotations

from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks.accuracy.task import FOLDERS, Task, folded
from wdmm_cli import read_dataset
from wdmm_cli.bags import Bags
from wdmm_cli.reproduction.ours import MULTIPLE_INSTANCE

Study = tuple[Bags, np.ndarray, np.ndarray | None]  # bags, labels and groups

NEWSGROUPS = (
    "alt_atheism",
    "comp_os_ms-windows_misc",
    "comp_sys_mac_hardware",
    "misc_forsale",
    "rec_motorcycles",
    "rec_sport_hockey",
    "sci_electronics",
    "sci_religion_christian",
    "talk_politics_guns",
    "talk_politics_misc",
)


@cache
def tumours() -> Study:
    cells = pd.read_csv(FOLDERS.studies / "keren-tnbc" / "cells.csv.gz").drop(columns=["row", "column", "celltype"])
    labels = pd.read_csv(FOLDERS.studies / "keren-tnbc" / "labels.csv", index_col="patient")["Architecture"]
    bags = {patient: bag.drop(columns="patient") for patient, bag in cells.groupby("patient")}
    return Bags(list(bags.values())), labels[list(bags)].to_numpy(str), None


@cache
def composition(tissue: str, label: str, group: str | None = None) -> Study:
    """Each sample's counts of cell types, as a histogram on one-hot points."""
    counts, sheet = (
        pd.read_csv(FOLDERS.studies / "compositions" / tissue / name, index_col="sample")
        for name in ("counts.csv", "labels.csv")
    )
    sheet = sheet.loc[counts.index]
    bags = Bags.from_histograms(np.eye(counts.shape[1]), counts).replaced(features=tuple(counts.columns))
    return bags, sheet[label].to_numpy(str), sheet[group].to_numpy(str) if group else None


@cache
def newsgroup(name: str) -> Study:
    with np.load(FOLDERS.studies / "newsgroups" / f"{name}.npz") as file:
        return Bags([file["X"][file["bag"] == bag] for bag in range(len(file["y"]))]), file["y"], None


@cache
def classic(name: str) -> Study:
    dataset = read_dataset(FOLDERS.data / "mil" / MULTIPLE_INSTANCE[name])
    return dataset.bags, dataset.labels, None


_blood = partial(composition, "blood", "subject.cmv", "subject.subjectGuid")
_lung = partial(composition, "lung", "Disease_Identity")

TASKS = [
    Task("tumours", "Architecture of 37 tumours", "accuracy", 0.75, partial(folded, tumours, 3), 15, 3),
    Task("blood", "CMV from counts of cell types in 96 people", "accuracy", None, partial(folded, _blood, 3), 6, 1),
    Task("lung", "Lung disease from counts of cell types", "accuracy", None, partial(folded, _lung, 3), 15, 3),
    *(
        Task(
            f"news-{name}",
            "A newsgroup post on the topic",
            "accuracy",
            0.83,
            partial(folded, partial(newsgroup, name), 10),
            10,
            1,
        )
        for name in NEWSGROUPS
    ),
    *(
        Task(name, "Musk1, Elephant and Fox", "accuracy", 0.82, partial(folded, partial(classic, name), 10), 20, 3)
        for name in MULTIPLE_INSTANCE
    ),
]
