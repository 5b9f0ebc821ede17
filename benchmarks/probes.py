"""What one version of wdmm says of one simulated study.

Release 0.1.0 evaluates on the command line only. Later ones are called from Python, which saves half the time.
"""

from __future__ import annotations

import io
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from benchmarks.simulations import N_POINTS, Simulation

CHEAP = "mean-baseline"  # splits, intervals and shuffles are the same for every method
FRESH_COHORTS = 20  # that each model behind the true score is tested on


def use_version(folder: Path) -> None:
    """In a new process, before wdmm is imported."""
    sys.path.insert(0, str(folder))
    import wdmm_cli

    assert Path(wdmm_cli.__file__).parents[1].samefile(folder), f"{folder} holds no wdmm_cli"


@dataclass(frozen=True)
class Drawn:
    """One run's study, and a fresh one like it, each with a row for each point."""

    table: pd.DataFrame
    fresh: pd.DataFrame
    seed: int

    def command(self, name: str, *options: str) -> str:
        self.table.to_csv("study.csv", index=False)
        shared = ["--group", "group", "--features", "f*", "--jobs", "1", "--seed", str(self.seed)]
        return _wdmm(name, "study.csv", *shared, *options)

    def call(self, function: Callable[..., Any], **options: Any) -> Any:
        points, bags = self.table.filter(regex=r"^f\d").to_numpy(), self.table[::N_POINTS]
        columns = {"batches": "site", "events": "event", "split": "part"}
        options |= {name: bags[column] for name, column in columns.items() if column in bags}
        return function(points.reshape(len(bags), N_POINTS, -1), bags["label"], bags["group"], n_jobs=1, **options)

    def evaluated(self, **options: int) -> tuple[pd.Series, str]:
        """The row of the summary, and the name of its measure."""
        import wdmm_cli

        if hasattr(wdmm_cli, "evaluate"):
            row = self.call(wdmm_cli.evaluate, methods=CHEAP, seed=self.seed, **options).summary.iloc[0]
        else:  # nor can it be told of batches
            flags = [f"--{name}={value}" for name, value in options.items()] + ["--split=part"] * ("part" in self.table)
            self.command("evaluate", "--method", CHEAP, *flags)
            row = pd.read_csv("results/runs/study/summary.csv").iloc[0]
        return row, next(name for name in ("accuracy", "rmse", "c_index") if name in row)


def probe(design: Simulation, kind: str, effect: bool, index: int) -> dict[str, float]:
    """One run's figures, and its processor time. A version gives none where it lacks `compare` or survival."""
    start, rng = time.process_time(), np.random.default_rng([index, effect, kind == "truth", *design.name.encode()])
    import wdmm_cli

    if not hasattr(wdmm_cli, "compare") and (kind == "compare" or design.labels == "times"):
        return {}
    table = _with_fresh_bags(design, rng, effect) if kind == "truth" else design.draw(rng, effect=effect)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        found = PROBES[kind](Drawn(table.round(4), design.draw(rng, effect=effect).round(4), index))
    return {name: float(value) for name, value in found.items()} | {"seconds": time.process_time() - start}


def _wdmm(*words: str) -> str:
    from wdmm_cli.cli.main import main

    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(io.StringIO()):
        main.main(list(words), standalone_mode=False)
    return printed.getvalue()


def _score(study: Drawn) -> dict[str, Any]:
    """Release 0.1.0 gives no verdict on a score, so there a claim is an interval wholly better than chance."""
    row, measure = study.evaluated()
    chance = row[f"chance_{measure}"]
    claim = row.get("clear", row["high"] < chance if measure == "rmse" else row["low"] > chance)
    return {"score": row[measure], "low": row["low"], "high": row["high"], "claim": claim}


def _truth(study: Drawn) -> dict[str, Any]:
    row, measure = study.evaluated()
    return {"truth": row[measure]}


def _shuffle(study: Drawn) -> dict[str, Any]:
    """Of 19 shuffles, none may score as well. Most runs of noise already fail that among the first few."""
    for count in (4, 19):
        if study.evaluated(trials=1, permutations=count)[0]["p_value"] > 1.001 / (count + 1):
            return {"rejects": False}
    return {"rejects": True}


def _fit(study: Drawn) -> dict[str, Any]:
    """Whether `auto` has a finding, and how sure its model is of the bags of a fresh cohort."""
    found = {"finding": "rule out luck" not in study.command("fit", "--out", "model.wdmm")}
    study.fresh.drop(columns="label").to_csv("fresh.csv", index=False)
    _wdmm("predict", "model.wdmm", "fresh.csv", "--jobs", "1", "--out", "said.csv")
    said = pd.read_csv("said.csv")
    said["label"] = said["bag"].map(study.fresh.groupby("bag")["label"].first())
    if "lower" in said:
        inside, span = (said.eval(formula).mean() for formula in ("lower <= label <= upper", "upper - lower"))
        return found | {"inside": inside, "span": span}
    # Sure means odds nine times those of the class among the bags, either way.
    base = (said["label"] == "case").mean()
    return found | {"sure": (np.abs(logit(said["p_case"]) - logit(base)) > np.log(9)).mean()}


def _compare(study: Drawn) -> dict[str, Any]:
    """Any row counts, the overall test or a population."""
    from wdmm_cli import compare

    return {
        "differs": study.call(compare, n_shuffles=39, random_state=study.seed).populations["p_adjusted"].min() <= 0.05
    }


def _with_fresh_bags(cohort: Simulation, rng: np.random.Generator, effect: bool) -> pd.DataFrame:
    """Two thirds of each class's groups to train on, as `evaluate` has, and many new cohorts to test on."""
    first, *fresh = (cohort.draw(rng, effect=effect) for _ in range(1 + FRESH_COHORTS))
    groups = first.groupby("group").last().sample(frac=1, random_state=rng)
    order = groups.sort_values([name for name in ("label", "site") if name in groups], kind="stable").index
    tables = [first[~first["group"].isin(order[rng.integers(3) :: 3])].assign(part="train")]
    for number, table in enumerate(fresh, 1):
        tables.append(
            table.assign(part="test", **{name: table[name] + number * len(first) for name in ("bag", "group")})
        )
    return pd.concat(tables)


PROBES = {"score": _score, "truth": _truth, "shuffle": _shuffle, "fit": _fit, "compare": _compare}
