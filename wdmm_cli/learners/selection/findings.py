"""Whether the automatic search found anything, and what, in plain words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wdmm_cli.bags import FloatArray
from wdmm_cli.learners.model.model import Member
from wdmm_cli.learners.selection.association import association, tested_rows
from wdmm_cli.learners.selection.averaging import beats
from wdmm_cli.learners.selection.tuner import Candidate, Tuner
from wdmm_cli.transforms.counts import categorical
from wdmm_cli.transforms.size import Size

# A run quotes the first sentence of a summary, so the advice is a second one.
DOUBT = "The model's own check, made within its training bags, cannot rule out luck"
NOTHING = f"{DOUBT}. To test it on held-out bags, use wdmm evaluate."
# Three routes to a finding share a rate of 5% on noise: most goes to the permutation test, and the rest to held-out
# evidence, of the whole search or of a view that was learned from the labels and so cannot be shuffled cheaply.
LEVEL = 0.03
SEARCH_EVIDENCE = 32.0
LEARNED_EVIDENCE = 16.0
SIZE_LEVEL = 0.01

_SIZE = "A bag's size alone predicts the label, so what looks like a difference in its points may only be size."
_PART = "A few of a bag's points, or a few directions among its features, tell more than the bag does as a whole."
_VERDICTS = {  # by whether shape matters, and whether position does
    (True, True): "The label goes with both the average of a bag's points and how they are spread.",
    (True, False): "The label goes with how a bag's points are spread, more than with their average.",
    (False, True): "The label goes with the average of a bag's points, more than with how they are spread.",
    (False, False): "These bags cannot show whether the label goes with the average of their points or their spread.",
}
# What bags are compared by. After one of these steps, the metric is a detail.
_STEPS = {
    "frequencies": "the frequencies of populations",
    "projection": "their spread along learned directions (projection)",
    "pooled-score": "a learned score for each point (pooled-score)",
    "log-ratios": "their shares of each kind of point",
    "quantiles": "their features' quantiles",
    "weisfeiler-lehman": "the labels around each node",
    "neighbour-averages": "the features around each node",
    "size": "their sizes",
    "fill": "their covariates",
}
_METRICS = {
    "mean": "their averages",
    "moments": "their averages and covariances",
    "sliced": "their projections on lines (sliced)",
    "hellinger": "their histograms (hellinger)",
    "intrinsic": "the distances within each (intrinsic)",
    "folded": "their shapes in any pose (folded)",
    "mmd": "their smoothed densities (mmd)",
    "chamfer": "their nearest points (chamfer)",
    "energy": "the mean distance between their points (energy)",
    "wasserstein": "optimal transport (wasserstein)",
    "sinkhorn": "smoothed optimal transport (sinkhorn)",
}


def is_finding(tuner: Tuner, candidates: Sequence[Candidate], outputs: FloatArray, n_panels: int) -> bool:
    """Whether a search whose average gave these held-out `outputs` shows more than luck would, in `n_panels` tries."""
    task, problem, extra = tuner.task, tuner.problem, 4 * np.log(n_panels)
    learned = max((task.evidence(one.outputs) for one in candidates if one.view.finder), default=0)
    if learned > LEARNED_EVIDENCE + extra or (evidence := task.evidence(outputs)) > SEARCH_EVIDENCE + extra:
        return True
    if not evidence or all(one.view.finder for one in candidates):
        return False
    places = tested_rows(problem.task, problem.seed)
    rows, views = problem.rows[places], {(one.view.key, one.view.gap): one.view for one in candidates}
    matrices = (problem.pool.between(view, rows, rows) for view in views.values() if not view.finder)
    return association(((one + one.T) ** 2 for one in matrices), problem.task[places], problem.seed) <= LEVEL / n_panels


def verdict(tuner: Tuner, candidates: Sequence[Candidate]) -> str:
    """Shape matters if the bags' means alone do clearly worse than the best model; position, if centred bags do."""
    problem = tuner.problem
    places = tested_rows(problem.task, problem.seed)
    # How many bins a histogram fills is a matter of its shape.
    sizes = [problem.bags.masses, *[Size.fit(problem.bags).counts(problem.bags)] * (problem.bags.support is None)]
    squares = [np.subtract.outer(one, one) ** 2 for one in np.log(sizes)[:, places] if np.ptp(one) > 1e-6]
    if squares and association(squares, problem.task[places], problem.seed) <= SIZE_LEVEL:
        return _SIZE
    if problem.bags.edges:  # their views are neither of shape nor of position
        return "The graphs predict the label."
    if categorical(problem.bags):  # their means say all that there is
        return "The shares of the categories predict the label."
    # With so few templates even the bags' means are blurred, so shape and position cannot be told apart.
    if len(tuner.templates) <= min(problem.bags.n_features, len(problem.rows) - 1):
        return "The bags predict the label."
    blind = [one for one in candidates if not (one.view.finder or any(step.pools_shape for step in one.view.steps))]
    rivals = [one for one in blind if one.view.name == "mean"], [one for one in blind if one.view.location == 0]
    if not all(rivals):
        return "The bags predict the label."
    shape, position = (beats(_best(candidates), _best(some), tuner.task) for some in rivals)
    learned = min(candidates, key=lambda one: one.loss).view.finder
    return _PART if learned and shape else _VERDICTS[shape, position]


def compared_by(params: Mapping[str, Any]) -> str:
    """What a member with these settings compares bags by, as a phrase."""
    summaries = [_STEPS[step] for step in params.get("steps", "").split("+") if step in _STEPS]
    return summaries[-1] if summaries else _METRICS.get(params["metric"], f"the distance {params['metric']}")


def described(members: Sequence[Member]) -> str:
    shares: Counter[str] = Counter()
    for member in members:
        shares[compared_by(member.params)] += member.params["share"]
    scaled = " Features are standardised." * (sum(one.share for one in members if one.params["scaled"]) > 0.5)
    if len(shares) == 1:
        return f"The model compares bags by {next(iter(shares))}.{scaled}"
    votes = ", ".join(f"{share:.0%} by {way}" for way, share in shares.most_common())
    return f"The model is a weighted vote among ways to compare bags: {votes}.{scaled}"


def _best(candidates: Sequence[Candidate]) -> FloatArray:
    return min(candidates, key=lambda one: one.loss).losses
