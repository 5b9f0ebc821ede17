"""Outcomes as printed lines, and as the manual's tables."""

from __future__ import annotations

import math
from collections.abc import Callable
from statistics import median

from benchmarks.distances.ledger import Ledger
from benchmarks.distances.outcome import Outcome
from benchmarks.harness import markdown_table, versions, write_section
from benchmarks.workers import pinned_peers

PACKAGES = ("wdmm", "numba", "numpy", "scipy", "scikit-learn", "POT")
LIBRARIES = ("POT", "lapx", "wasserstein", "OTT-JAX", "CAJAL", "SimSIMD", "SciPy", "NumPy")
SLOWER = 1.05
COLUMNS = "{:<34} {:>7} {:>6} {:<10} {:>9} {:>9} {:>7} {:>7} {:>5} {:>7}  {}"
HEADER = COLUMNS.format(
    "row", "ratio", "target", "", "wdmm µs", "peer µs", "error", "peer's", "bags", "release", "fastest peer"
)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _verdict(outcome: Outcome) -> str:
    if math.isnan(outcome.ratio):
        return "FAILED"
    return "met" if outcome.met else "MISSED" if outcome.accurate else "INACCURATE"


def line(outcome: Outcome) -> str:
    return COLUMNS.format(
        outcome.name, _figure(outcome.ratio), _figure(outcome.target), _verdict(outcome), _figure(outcome.wdmm_us),
        _figure(outcome.peer_us), f"{outcome.wdmm_error:.0e}", f"{outcome.peer_error:.0e}", outcome.n_bags,
        _figure(outcome.over_release), outcome.peer or outcome.notes,
    )  # fmt: skip


def summary(outcomes: list[Outcome]) -> str:
    return f"{sum(outcome.met for outcome in outcomes)} of {len(outcomes)} targets are met. {_since_release(outcomes)}"


def software() -> str:
    return f"{versions(PACKAGES)}, {pinned_peers()}"


def _since_release(outcomes: list[Outcome]) -> str:
    ratios = {one.name: one.over_release for one in outcomes if one.over_release > 0 and "-over-" not in one.name}
    if not ratios:
        return ""
    slower = [f"`{name}` ({ratio:.2f}×)" for name, ratio in ratios.items() if ratio < 1 / SLOWER]
    verdict = f"These are over 5% slower: {', '.join(slower)}" if slower else "None is over 5% slower"
    return (
        f"On the {len(ratios)} rows that the last release also ran, the median speed is {median(ratios.values()):.2f} "
        f"times the release's. {verdict}."
    )


def _cell(outcome: Outcome) -> str:
    if not outcome.accurate:
        return f"**{_verdict(outcome).lower()}**"
    share = f", {outcome.product_share:.0%}" if outcome.product_share > 0 else ""
    text = f"{_figure(outcome.ratio)}× ({_figure(outcome.wdmm_us)}{share})"
    return text if outcome.ratio >= 1 else f"**{text}**"


def _by_case(outcome: Outcome) -> tuple[str, str]:
    series, case = outcome.name.split("/")
    return series, case


def _by_metric(outcome: Outcome) -> tuple[str, str]:
    series, size = _by_case(outcome)
    metric, features, *precision = series.split("-")
    return f"{size} points, {features[:-1]} features, {''.join(precision) or 'float64'}", metric


def _library(route: str) -> str:
    """The results file says which of a library's routes was the fastest."""
    return next((name for name in LIBRARIES if name in route), route)


def _grid(outcomes: list[Outcome], title: str, place: Callable[[Outcome], tuple[str, str]]) -> str:
    """Each outcome at its line and column, with the peers that were fastest somewhere along the line."""
    lines: dict[str, dict[str, Outcome]] = {}
    for outcome in outcomes:
        name, column = place(outcome)
        lines.setdefault(name, {})[column] = outcome
    columns = list(dict.fromkeys(column for found in lines.values() for column in found))
    columns.sort(key=lambda column: int(column) if column.isdigit() else 0)
    return markdown_table(
        [
            {title: name}
            | {column: _cell(found[column]) if column in found else "" for column in columns}
            | {"Fastest peers": "; ".join(dict.fromkeys(_library(one.peer) for one in found.values() if one.peer))}
            for name, found in lines.items()
        ]
    )


def _adds(over_pot: Outcome, ledger: Ledger) -> bool:
    """Whether a comparison with POT alone says more than its row does, where POT may be the fastest peer anyway."""
    return all(
        one.peer != over_pot.peer for one in ledger.outcomes() if one.name == over_pot.name.replace("-over-pot", "")
    )


def write_tables(ledger: Ledger) -> None:
    """Put the results file's figures in the manual."""
    outcomes = [outcome for outcome in ledger.outcomes() if "-over-" not in outcome.name or _adds(outcome, ledger)]
    wide = [outcome for outcome in outcomes if outcome.product_share > 0]
    sized = [outcome for outcome in outcomes if _by_case(outcome)[1].isdigit() and not outcome.product_share > 0]
    named = [outcome for outcome in outcomes if not _by_case(outcome)[1].isdigit()]
    ahead = sum(outcome.ratio >= 1 and outcome.accurate for outcome in outcomes)
    method = f"Settings: {ledger.said('settings')}. Versions: {ledger.said('versions')}."
    sections = {
        "distances": f"wdmm is the faster on {ahead} of {len(outcomes)} rows.\n\n{method}\n\n"
        f"Hardware: {ledger.said('hardware')}.",
        "distances-sized": sized and _grid(sized, "Work, by points per bag", _by_case),
        "distances-wide": wide and _grid(wide, "Bags", _by_metric),
        "distances-named": named and _grid(named, "Work, by data", _by_case),
    }
    for name, text in sections.items():
        write_section(name, str(text or "Not measured."))
