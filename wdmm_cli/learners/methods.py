"""A method is a learner, the metrics that it may choose among, and its grid."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

from wdmm_cli.errors import InputError
from wdmm_cli.learners.learner import LEARNERS, Learner
from wdmm_cli.learners.names import METHODS, SCALES, TRANSPORT
from wdmm_cli.metrics.base import Metric, check_number
from wdmm_cli.metrics.registry import make_metric, metric_class

Grids = Mapping[str, Sequence[Any]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Method:
    name: str
    learner: Learner | None  # None searches learners and metrics alike: the automatic method
    metrics: tuple[Metric, ...] = ()
    exact_if_affordable: bool = False  # the first metric is exact transport, and is left out where it is too slow
    scale: str = "auto"
    templates: int | None = None
    balanced: bool = False

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise InputError(f"scale is {self.scale!r}. Use one of: {', '.join(SCALES)}.")
        if self.templates is not None:
            check_number("templates", self.templates, whole=True)
            if self.templates < 2:
                raise InputError("One template cannot tell bags apart. Ask for at least 2.")


def make_methods(names: Sequence[str], grids: Grids, **options: Any) -> list[Method]:
    """Methods from names such as "smm" or "krr:hellinger". Each takes those of the `grids` that it knows."""
    parts = {name: _parts(name) for name in names}
    known = {name: _parameter_names(*pair) for name, pair in parts.items()}
    offered = set().union(*known.values())
    for key in grids.keys() - offered:
        choices = f"Use one of: {', '.join(sorted(offered))}" if offered else "Name another method to set parameters"
        raise InputError(f'No parameter "{key}" belongs to {", ".join(names)}. {choices}.')
    return [
        build_method(*pair, {key: grids[key] for key in known[name] & grids.keys()}, name=name, **options)
        for name, pair in parts.items()
    ]


def build_method(learner: str, metric: str | Metric | None, grids: Grids, **options: Any) -> Method:
    if learner == "auto" or metric is None:
        return Method(learner=None, **options)
    kind, grids = LEARNERS[learner], dict(grids)
    settings: dict[str, Any] = {}
    for key, field in (("power", "powers"), ("width", "widths"), (kind.penalty_name, "penalties")):
        if key in grids:
            values = grids.pop(key)
            for value in values:
                check_number(key, value, whole=key == "k")
            settings[field] = tuple(sorted({float(value) for value in values}, reverse=key not in ("power", "C")))
    searches_reg = metric == TRANSPORT and "reg" not in grids
    metrics = _transport(grids) if metric == TRANSPORT else _variants(metric, grids)
    return Method(learner=kind(**settings), metrics=tuple(metrics), exact_if_affordable=searches_reg, **options)


def _parts(name: str) -> tuple[str, str | None]:
    if name.lower() in METHODS:
        return METHODS[name.lower()]
    learner, _, metric = name.partition(":")
    if learner.lower() not in LEARNERS or not metric:
        raise InputError(
            f'There is no method "{name}". Use one of {", ".join(METHODS)}; or LEARNER:METRIC, such as krr:hellinger, '
            f"with a learner among {', '.join(LEARNERS)}."
        )
    return learner.lower(), metric


def _parameter_names(learner: str, metric: str | None) -> set[str]:
    if metric is None:
        return set()
    kind = LEARNERS[learner]
    names = {"power", kind.penalty_name} | (set() if None in kind().widths else {"width"})
    return names | {field.name for field in fields(metric_class("sinkhorn" if metric == TRANSPORT else metric))}


def _variants(metric: str | Metric, grids: Grids) -> list[Metric]:
    return [make_metric(metric, **dict(zip(grids, values, strict=True))) for values in product(*grids.values())]


def _transport(grids: Grids) -> list[Metric]:
    """Exact transport stands for reg = 0."""
    regs = grids.get("reg", [0, None])
    exact = _variants("wasserstein", {"location": grids.get("location", [1.0])}) if 0 in regs else []
    return exact + _variants("sinkhorn", {**grids, "reg": [reg for reg in regs if reg != 0]})
