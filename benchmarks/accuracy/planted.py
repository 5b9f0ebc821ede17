"""Generated tasks, in which the label rests on a few points or on one direction."""

from __future__ import annotations

import gzip
from functools import cache, partial

import numpy as np
from scipy.stats import binom, ortho_group

from benchmarks.accuracy.task import FOLDERS, Task, generated
from wdmm_cli.bags import Bags

N_TRAINING_IMAGES = 7000  # the other 3,000 are for test bags alone
WANTED_DIGIT, WANTED_SHARE = 9, 0.1
MODE = 0.95  # the two modes lie at ± this many standard deviations
WOBBLE = 0.15  # the standard deviation, from bag to bag, of each other direction's log spread


@cache
def _mnist() -> tuple[np.ndarray, np.ndarray]:
    images, digits = (
        np.frombuffer(gzip.decompress(next((FOLDERS.data / "mnist").glob(pattern)).read_bytes()), np.uint8)
        for pattern in ("*images*", "*labels*")
    )
    return images[16:].reshape(-1, 28 * 28), digits[8:]


def digit_bags(mean_size: int, rng: np.random.Generator, labels: np.ndarray, held_out: bool) -> Bags:
    """Each point is an image, and the positive bags are those with a 9 (after Ilse, Tomczak & Welling, 2018)."""
    images, digits = _mnist()
    allowed = (np.arange(len(digits)) >= N_TRAINING_IMAGES) == held_out
    wanted, others = (np.flatnonzero(allowed & kind) for kind in (digits == WANTED_DIGIT, digits != WANTED_DIGIT))
    sizes = rng.normal(mean_size, mean_size / 5, len(labels)).astype(int).clip(2)
    # A binomial count, given that it is not zero.
    counts = labels * binom.ppf(rng.uniform(binom.pmf(0, sizes, WANTED_SHARE), 1), sizes, WANTED_SHARE).astype(int)
    is_wanted = np.concatenate([np.arange(size) < count for size, count in zip(sizes, counts, strict=True)])
    rows = np.where(is_wanted, rng.choice(wanted, sizes.sum()), rng.choice(others, sizes.sum()))
    return Bags.from_stacked(images[rows] / 255, sizes)


def direction_bags(width: int, rng: np.random.Generator, labels: np.ndarray, held_out: bool, size: int = 50) -> Bags:
    """Along one oblique direction a positive bag has two modes, with the mean and variance of a negative bag's one."""
    shape, modes = (len(labels), size), MODE * labels[:, None]
    telling = modes * rng.choice([-1, 1], shape) + np.sqrt(1 - modes**2) * rng.normal(size=shape)
    others = rng.normal(size=(*shape, width - 1)) * rng.lognormal(0, WOBBLE, (len(labels), 1, width - 1))
    return Bags(np.dstack((telling, others)) @ ortho_group.rvs(width, random_state=width))


TASKS = [
    *(
        Task(
            f"digits-{size}",
            f"A 9 among {size} digit images (simulated bags)",
            "auc",
            goal,
            partial(generated, partial(digit_bags, size), 100, 400),
            n_draws,
            n_draws // 5,
        )
        for size, goal, n_draws in ((10, 0.92, 10), (50, 0.97, 5))
    ),
    *(
        Task(
            f"direction-{width}",
            f"One telling direction among {width} (simulated)",
            "auc",
            goal,
            partial(generated, partial(direction_bags, width), 200, 400),
            5,
            1,
        )
        for width, goal in ((30, 0.99), (100, 0.90))
    ),
]
