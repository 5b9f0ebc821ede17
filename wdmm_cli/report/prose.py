"""The page's own sentences: what each method sees, and a methods paragraph for a paper."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from wdmm_cli.datasets.dataset import counted, listed
from wdmm_cli.report.subject import Subject

MEASURES = {
    "accuracy": ("Accuracy", "the share of held-out bags whose class was predicted rightly"),
    "auc": ("AUC", "the share of pairs of held-out bags, from different classes, that were put in the right order"),
    "concordance": ("Concordance", "the share of pairs of held-out bags that were put in the right order"),
    "rmse": ("RMSE", "the root mean squared error of held-out predictions, in the label's units; lower is better"),
    "c_index": ("C-index", "the share of held-out pairs in which the one who had the event first had the higher risk"),
}
_METHODS = {
    "auto": "an average of the best among many distances and learners, chosen within the training bags",
    "wdmm-linear": "a linear support vector machine on Wasserstein distances to the training bags",
    "wdmm-gaussian": "a Gaussian support vector machine on Wasserstein distances to the training bags",
    "wdmm-kl": "a linear support vector machine on Kullback–Leibler divergences from the training bags",
    "smm": "a support vector machine on the maximum mean discrepancy between bags",
    "sw-krr": "kernel ridge regression on sliced Wasserstein distances",
    "pooled-score": "a learned score for single points, pooled over the bag",
    "projection": "a comparison of bags along the directions in which they were found to differ",
    "populations": "a model of the frequencies of populations of points that were found to follow the label",
    "mean-baseline": "a model of each bag's mean alone",
    "frequency-baseline": "a model of the frequencies of clusters or categories in each bag",
    "quantile-baseline": "a model of some quantiles of each feature",
    "size-baseline": "a model of each bag's size alone",
    "covariates-baseline": "a model of the covariates alone",
}
_LEARNERS = {"krr": "kernel ridge regression", "svm": "a support vector machine", "knn": "nearest neighbours"}
_CHECKS = {
    "equal sizes": "the same method, with every bag cut to the same size",
    "new batches": "the same method, tested on whole batches that it had not seen",
}


def meanings(scores: pd.DataFrame) -> dict[str, str]:
    """Of each method and each check in a summary."""
    methods = {name: _meaning(name) for name in scores["method"][scores["check"] == ""]}
    return methods | {f"({check})": _CHECKS.get(check, "") for check in scores["check"] if check}


def _meaning(name: str) -> str:
    learner, _, metric = name.partition(":")
    return f"{_LEARNERS.get(learner, learner)} on {metric} distances" if metric else _METHODS.get(name.lower(), "")


def grounds(subject: Subject) -> Iterator[str]:
    """What the verdict rests on, and how the best method stands beside the best baseline."""
    if not subject.run.about.get("verdict"):
        return
    measure, row = subject.decisive, subject.scores.loc[subject.method]
    title, meaning = MEASURES[measure]
    title = title.replace("Conc", "conc").replace("Acc", "acc")
    gain = "the gain in " * pd.notna(row.get("gain"))
    yield f"The verdict rests on {gain}the {title}, which is {meaning}. It allows for the number of methods tried."
    ends = row.reindex(["concordance_low"]).dropna()
    # A gain has a paired interval of its own, and under a check the baselines saw other bags.
    if gain or row["check"] or not len(ends) or not subject.baseline or subject.method.endswith("-baseline"):
        return
    theirs = subject.scores.loc[subject.baseline][measure]
    if theirs >= row[measure]:
        standing = f"so {subject.method} is no better than it"
    elif theirs >= ends.iloc[0]:
        standing = "but it lies within that method's 95% interval, so the lead may be luck"
    else:
        standing = "and lies below that method's 95% interval"
    yield (
        f"The best baseline is {subject.baseline}. It has {theirs:.3f} where {subject.method} has {row[measure]:.3f}, "
        f"{standing}."
    )


def methods_paragraph(subject: Subject) -> str:
    about = subject.run.about
    versions = dict(about["versions"])
    opening = f"The data were analysed with wdmm {versions.pop('wdmm')}, which treats each bag as a distribution."
    software = ", ".join(f"{name} {number}" for name, number in versions.items())
    closing = f"The random seed was {about['seed']}." + f" It ran on {software}." * bool(software)
    return " ".join((opening, *_reading(subject.described), *_testing(subject), closing))


def _reading(described: Mapping[str, Any]) -> Iterator[str]:
    if not described:
        return
    yield f"They comprised {described['summary']}."
    recipe = described.get("recipe", {})
    if gates := recipe.get("gate"):
        yield f"Only points with {' and '.join(_range(*gate) for gate in gates)} were kept."
    if given := recipe.get("arcsinh"):
        yield f"Features were transformed by arcsinh(x / c), with the cofactor c = {_cofactors(given)}."
    if covariates := described["covariates"]:
        yield (
            f"The covariates ({listed(covariates, 30)}) joined the models, and the bags' contribution was measured as "
            "the paired gain over a model of the covariates alone."
        )


def _testing(subject: Subject) -> Iterator[str]:
    settings, columns = subject.run.about.get("settings", {}), subject.described.get("columns", {})
    rows, plain = subject.run.predictions, subject.scores[subject.scores["check"] == ""]
    trials, n_train = settings.get("trials") or rows["trial"].nunique(), plain["n_train"].iloc[0]
    if settings.get("folds"):
        splits = f"{settings['folds']}-fold cross-validation" + f", repeated {trials} times" * (trials > 1)
    else:
        splits = "a split that was fixed beforehand" if settings.get("given_split") else counted(trials, "random split")
    yield f"Predictions were tested on held-out bags, in {splits}, with about {counted(n_train, 'training bag')}."
    yield "All scaling and every setting were chosen within the training bags alone."
    if "group" in rows:
        yield f"Bags of the same {columns.get('group', 'group')} were never split between training and testing."
    if "batch" in rows:
        yield f"Scores compare only bags of the same {columns.get('batch', 'batch')}."
    if settings.get("max_points"):
        yield f"Larger bags were replaced by {settings['max_points']:,} weighted centres."
    if settings.get("balanced"):
        yield "Classes were weighted equally in training."
    yield f"The methods compared on these splits were {listed(plain['method'], 30)}."
    if meaning := _meaning(best := subject.run.about["best"]):
        yield f"The results shown are those of the method “{best}”, which is {meaning}."
    if subject.method != best:
        yield "Since bag size predicts the label, they are from bags that were cut to equal sizes."
    if sum(not name.endswith("-baseline") for name in plain["method"]) > 1:
        yield "It was picked by these same scores, so its own may be a little optimistic."
    if settings:
        unit = "groups" if "group" in rows else "bags"
        yield f"The 95% intervals count independent {unit}, and allow for their reuse in several splits."
    if settings.get("permutations"):
        yield f"The p-values come from repeating the analysis on {settings['permutations']:,} shuffles of the labels."


def _range(feature: str, low: float | None, high: float | None) -> str:
    return " ≤ ".join([*([] if low is None else [f"{low:g}"]), feature, *([] if high is None else [f"{high:g}"])])


def _cofactors(given: float | Mapping[str, float]) -> str:
    if not isinstance(given, Mapping):
        return f"{given:g}"
    named = sorted(given.items(), key=lambda item: item[0] == "*")
    return listed((f"{value:g} for {'the rest' if name == '*' else name}" for name, value in named), 60)
