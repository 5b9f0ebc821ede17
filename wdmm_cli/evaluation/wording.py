"""What an evaluation found, in plain sentences that claim only what survived its checks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from wdmm_cli.datasets.dataset import counted, listed
from wdmm_cli.evaluation.checks import Checked
from wdmm_cli.evaluation.intervals import Estimate, Interval
from wdmm_cli.evaluation.measures import HeldOut
from wdmm_cli.evaluation.summary import Score, best_of, sees_points
from wdmm_cli.learners.selection.findings import DOUBT

NOTHING = "Nothing predicts the label clearly enough to rule out luck."
ONLY_SIZE = "Nothing but bag size predicts the label clearly enough to rule out luck."
NOTHING_ADDED = "The bags add nothing to the covariates that is clear enough to rule out luck."
TITLES = {
    "accuracy": "Accuracy %",
    "balanced_accuracy": "Balanced %",
    "auc": "AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "c_index": "C-index",
}
_NAMES = {"accuracy": "an accuracy", "rmse": "an RMSE", "c_index": "a C-index", "auc": "an AUC", "": "a concordance"}


def number(measure: str, value: float, sign: str = "") -> str:
    """Accuracies are in percent."""
    if "accuracy" in measure:
        return f"{100 * value:{sign}.1f}"
    return f"{value:{sign}.4g}" if measure in ("rmse", "mae") else f"{value:{sign}.3f}"


def search_finding(checked: Checked, score: Score) -> str:
    """What a search said of shape and position, as far as the held-out bags and the checks bear it out."""
    tested = next((one for one in checked.decisive if one.method is score.method), None)
    if not score.finding or (tested and tested.clear):
        return tested.finding if tested else ""
    return _denial(checked).removesuffix(".")


def findings(checked: Checked) -> Iterator[str]:
    best = best_of(checked.plain)
    if best.held.dataset.batches is not None:
        yield "Every score compares bags of the same batch only, so a difference between batches does not count."
    if checked.size:
        yield f"Bag size alone predicts the label: {_scored(checked.size)}."
    if best.reference and best.held.dataset.examples.covariates:
        yield f"From the covariates alone, {_scored(best.reference)}."
    if checked.decisive:
        yield from _grounds(checked, best_of(checked.decisive))
    yield verdict(checked)[1]
    if checked.new_batches:
        score = best_of(checked.new_batches)
        said = "That is clear of luck." if score.clear else "That does not rule out luck."
        yield f"On batches that it was not trained on, {_scored(score)}. {said}"
    if checked.columns:
        name, score = next(iter(checked.columns.items()))
        others = listed(f'"{other}"' for other in checked.columns if other != name)
        yield (
            f'The column "{name}", which no model saw, predicts the label about as well as {best.method.name} or '
            f"better: alone it has {_NAMES[_ranks(score)]} of {score.concordance:.3f}, against {best.concordance:.3f}. "
            + (f"The same goes for {others}. " if others else "")
            + "If such a column is a batch or a site, give it as --batch. If it is known beforehand, as age is, give "
            "it in --covariates to see what the bags add."
        )
    for score in checked.decisive:
        if score.clear and score.finding and DOUBT not in score.finding:
            yield f"{score.name}: {score.finding}."


def _grounds(checked: Checked, best: Score) -> Iterator[str]:
    baselines = [score.method.name.endswith("-baseline") for score in checked.plain if sees_points(score.method)]
    rivals = f"{counted(baselines.count(False), 'method')} and {counted(sum(baselines), 'baseline')}"
    several = baselines.count(False) + best.method.name.endswith("-baseline") > 1
    scored = _scored(best, f", the best of {rivals}," if several and not checked.resized else "")
    if checked.resized:
        dropped = len(checked.plain[0].held.dataset.ids) - len(best.held.dataset.ids)
        without = f", without the {counted(dropped, 'smallest bag')}," if dropped else ","
        yield f"At equal sizes{without} {scored}."
    else:
        yield f"On held-out bags, {scored}."
    if best.reference:
        measures = {"gain": best.held.headline, "concordance_gain": _ranks(best)}
        gains = dict.fromkeys(_gain(measures[name], gain) for name, gain in best.gains().items())
        yield f"Over {best.reference.method.name}, the bags improve {' and '.join(gains)}."


def verdict(checked: Checked) -> tuple[bool, str]:
    """Whether the bags' points predict the label, and the one sentence that says so."""
    if not checked.decisive:
        return False, "The bags could not be scored at equal sizes, so nothing is claimed for their points."
    best = best_of(checked.decisive)
    if not best.clear:
        return False, _denial(checked)
    covariates = bool(best.held.dataset.examples.covariates)
    beyond = ["size"] * bool(checked.resized or (checked.size and not covariates)) + ["the covariates"] * covariates
    return (
        True,
        f"The bags predict the label better than {' and '.join(beyond) + ' alone' if beyond else 'luck would'}.",
    )


def _denial(checked: Checked) -> str:
    if checked.plain[0].held.dataset.examples.covariates:
        return NOTHING_ADDED
    return ONLY_SIZE if checked.size else NOTHING


def _ranks(score: Score) -> str:
    """The name that concordance goes by in this task."""
    return next((name for name in ("auc", "c_index") if name in score.row), "")


def _scored(score: Score, aside: str = "") -> str:
    chance = score.row.get(f"chance_{score.held.headline}", np.nan)
    return f"{score.method.name}{aside} has {figures(score.held, score.estimate, chance)}"


def figures(held: HeldOut, estimate: Estimate, chance: float) -> str:
    """The concordance, on which a verdict rests, and the headline measure, with intervals and chance."""

    def figure(measure: str, interval: Interval, chance: float) -> str:
        mean, low, high, luck = (number(measure, one) + "%" * (measure == "accuracy") for one in (*interval, chance))
        return f"{_NAMES[measure]} of {mean} (95% interval {low} to {high}; chance {luck})"

    found, ranks = [figure(held.headline, estimate.interval(), chance)], held.concordance
    if ranks and ranks is not estimate:
        found.insert(0, figure("auc" if held.headline == "accuracy" else "", ranks.interval(), 0.5))
    return " and ".join(found)


def _gain(measure: str, gain: Interval) -> str:
    mean, low, high = (number(measure, value, "+") for value in gain)
    unit = " points" * (measure == "accuracy")
    return f"the {_NAMES[measure].split()[1]} by {mean}{unit} (paired 95% interval {low} to {high})"
