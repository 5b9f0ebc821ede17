"""Tasks on real cells, in which the label rests on the frequency of one population."""

from __future__ import annotations

from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.cluster import MiniBatchKMeans

from benchmarks.accuracy.task import FOLDERS, Task, folded, generated
from wdmm_cli.bags import Bags

ACTIVE = {"HLADR": 2.3, "CD38": 2.1, "CD8": 2.5}  # the planted cells lie above all three, in thousands
MARGIN = {"HLADR": 2.0, "CD38": 1.8, "CD8": 2.3}  # and no other cell lies above all of these
N_KINDS = 12
MIXTURE_SPREAD, SHARE_SPREAD = 0.4, 0.25  # from donor to donor, of the logs of the kinds' and the planted shares
CELL_NOISE, DONOR_OFFSET = 0.03, 0.09


@cache
def t_cells() -> tuple[tuple[str, ...], np.ndarray, list[np.ndarray]]:
    """The markers, the activated CD8 cells, and the usual cells of each kind."""
    cells = pd.concat(pd.read_csv(path, index_col=0) for path in sorted((FOLDERS.data / "tcells").glob("*.gz"))) / 1000
    active, near = ((cells[list(levels)] > list(levels.values())).all(axis=1) for levels in (ACTIVE, MARGIN))
    usual = cells[~near].to_numpy()
    kinds = MiniBatchKMeans(N_KINDS, random_state=0, n_init=1).fit_predict(usual)
    return tuple(cells.columns), cells[active].to_numpy(), [usual[kinds == kind] for kind in range(N_KINDS)]


def t_cell_bags(rng: np.random.Generator, size: int, shares: np.ndarray, odds: np.ndarray, offsets: np.ndarray) -> Bags:
    """Each bag has its share of activated cells, its odds on each usual kind, and its offset in each marker."""
    markers, active, kinds = t_cells()
    points = rng.normal(0, CELL_NOISE, (len(shares), size, len(markers))) + offsets[:, None]
    for bag, share, mixture in zip(points, shares, odds * [len(kind) for kind in kinds], strict=True):
        counts = rng.multinomial(size, [share, *(1 - share) * mixture / mixture.sum()])
        bag += np.concatenate([rng.choice(cells, count) for cells, count in zip([active, *kinds], counts, strict=True)])
    return Bags.from_stacked(points.reshape(-1, len(markers)), [size] * len(shares)).replaced(features=markers)


def donors(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The odds and offsets of so many donors."""
    return rng.lognormal(0, MIXTURE_SPREAD, (count, N_KINDS)), rng.normal(0, DONOR_OFFSET, (count, len(t_cells()[0])))


def rare_bags(share: float, size: int, rng: np.random.Generator, labels: np.ndarray, held_out: bool = False) -> Bags:
    """Cases hold about this share of activated cells, and controls a tenth of it."""
    shares = share * np.where(labels, rng.lognormal(0, SHARE_SPREAD, len(labels)), 0.1)
    return t_cell_bags(rng, size, shares, *donors(rng, len(labels)))


@cache
def nk_cells() -> tuple[Bags, np.ndarray, None]:
    cells = pd.read_csv(FOLDERS.studies / "nk-cmv" / "cells.csv.gz")
    labels = pd.read_csv(FOLDERS.studies / "nk-cmv" / "labels.csv", index_col="donor")["cmv"]
    bags = {donor: bag.drop(columns="donor") for donor, bag in cells.groupby("donor")}
    return Bags(list(bags.values())), labels[list(bags)].to_numpy(), None


TASKS = [
    *(
        Task(name, f"Rare T cells, {share * 100:g}% of {size:,} (simulated donors)", "auc", goal, draw, n_draws, 1)
        for name, share, size, goal, n_draws in (("rare", 0.001, 20_000, 0.98, 10), ("rarer", 0.0002, 100_000, 0.95, 3))
        for draw in [partial(generated, partial(rare_bags, share, size), 32, 60)]
    ),
    Task("nk-cmv", "CMV from the NK cells of 20 donors", "auc", 0.90, partial(folded, nk_cells, 3), 21, 3),
]
