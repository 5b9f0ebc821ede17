"""Whether `compare` finds, and `explain` names, populations that are known to be there; and what each takes.

python -m benchmarks.populations [ROW ...] [--draws N] [--seed S]

Rows that are not asked for keep their last results.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.accuracy.cytometry import N_KINDS, donors, nk_cells, rare_bags, t_cell_bags
from benchmarks.accuracy.task import folded
from benchmarks.harness import RESULTS, ROOT, markdown_table, timed, write_results
from wdmm_cli import AutoClassifier, compare, explain
from wdmm_cli.bags import Bags

LEVEL = 0.01
FALL = 0.75
VISIT_SPREAD, VISIT_OFFSET = 0.1, 0.03  # between one donor's visits: of the logs of the kinds' shares; of each marker

Outcome = tuple[bool, float, str]  # whether it succeeded, its processor seconds, and what it said


def compared(bags: Bags, labels: np.ndarray, groups: np.ndarray | None, is_right: Callable[..., bool]) -> Outcome:
    seconds, found = timed(partial(compare, bags, labels, groups), cpu_time=True)
    best = found.populations.iloc[1]
    said = f"{best['description']} (p = {best['p_adjusted']:.2g}, ×{2 ** best['effect']:.2g})"
    return best["p_adjusted"] < LEVEL and is_right(best), seconds, said


def rare(rng: np.random.Generator) -> Outcome:
    labels = np.arange(48) % 2
    bags = rare_bags(0.001, 20_000, rng, labels)
    return compared(bags, labels, None, lambda best: best["effect"] > 0 and "HLADR >" in best["description"])


def pairs(rng: np.random.Generator) -> Outcome:
    """Donors differ as they do elsewhere, and visits a little. One kind of cell, drawn at random, falls."""
    after, donor = np.arange(40) % 2, np.arange(40) // 2
    odds, offsets = (values[donor] for values in donors(rng, 20))
    odds *= rng.lognormal(0, VISIT_SPREAD, odds.shape)
    odds[after == 1, rng.integers(N_KINDS)] *= FALL
    bags = t_cell_bags(rng, 20_000, np.zeros(40), odds, offsets + rng.normal(0, VISIT_OFFSET, offsets.shape))
    return compared(bags, after, donor, lambda best: best["effect"] < 0)


def named(train: Bags, labels: np.ndarray, test: Bags, markers: list[str]) -> Outcome:
    """Whether the first population that `explain` gives for `auto` is high in all the markers."""
    seconds, found = timed(partial(explain, AutoClassifier(n_jobs=1).fit(train, labels), test), cpu_time=True)
    said = next(iter(found.populations["description"]), "")
    return all(f"{marker} >" in said for marker in markers), seconds, said


def rare_named(rng: np.random.Generator) -> Outcome:
    labels = np.arange(32) % 2
    train, test = (rare_bags(0.001, 20_000, rng, some) for some in (labels, labels[:8]))
    return named(train, labels, test, ["HLADR", "CD38"])


def nk_named(rng: np.random.Generator) -> Outcome:
    draw = folded(nk_cells, 3, int(rng.integers(2**31)), 0)
    return named(draw.train, draw.labels, draw.test, ["NKG2C"])


ROWS: dict[str, tuple[str, Callable[[np.random.Generator], Outcome]]] = {
    "rare": ("`compare`: 0.1% of 48 × 20,000 cells, at p < 0.01", rare),
    "pairs": ("`compare`: a subset falls by a quarter in 20 pairs, at p < 0.01", pairs),
    "rare-named": ("`explain` names HLADR and CD38 for 0.1% of 32 × 20,000 cells", rare_named),
    "nk-named": ("`explain` names NKG2C for CMV, from two thirds of 20 donors", nk_named),
}


def outcomes(name: str, draws: int, seed: int) -> Iterator[Outcome]:
    for number in range(draws):
        outcome = ROWS[name][1](np.random.default_rng([seed, number]))
        print(name, number, *outcome, flush=True)
        yield outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=[[], *ROWS], default=[])
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--seed", type=int, default=7919)
    options, path = parser.parse_args(), RESULTS / "populations.csv"
    earlier = pd.read_csv(path, dtype=str).drop(columns="hardware").to_dict("records") if path.exists() else []
    rows = {row["Task"]: row for row in earlier}
    for name in options.rows or ROWS:
        found, seconds, _ = zip(*outcomes(name, options.draws, options.seed), strict=True)
        title = ROWS[name][0]
        rows[title] = {
            "Task": title,
            "Successes": f"{sum(found)} of {len(found)}",
            "CPU, s": f"{np.median(seconds):.1f}",
        }
        write_results("populations", list(rows.values()), page=ROOT / "docs" / "populations.md")
    print(markdown_table(list(rows.values())))


if __name__ == "__main__":
    main()
