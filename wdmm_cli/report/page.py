"""The report's page: one HTML file that needs no other, and no network."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from scipy.special import logit

from wdmm_cli.datasets.dataset import counted, listed
from wdmm_cli.evaluation.predictions import FLAT
from wdmm_cli.evaluation.wording import number
from wdmm_cli.plots.distances import outliers
from wdmm_cli.plots.style import short
from wdmm_cli.plots.svg import as_svg
from wdmm_cli.report.prose import MEASURES, grounds, meanings, methods_paragraph
from wdmm_cli.report.subject import Subject
from wdmm_cli.transforms.populations.describe import caption, percent

SURE = 5.0  # log-odds from which bags look alike because they are certain
SHOWN = ("comparison", "curves", "roc", "predictions", "survival", "populations", "map", "batches")
MOST_ROWS = 1000  # of a table of bags or classes
MOST_COLUMNS = 10  # classes that a table has room for side by side


class Card(NamedTuple):
    title: str
    value: str
    detail: str


def page(subject: Subject, figures: Mapping[str, Figure]) -> str:
    run, once = subject.run, subject.once_each()
    loader = jinja2.PackageLoader(__name__.rpartition(".")[0], "")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    templates.filters |= {"short": short, "listed": listed, "counted": counted}
    distances, by_class = run.tables["distances"], subject.task == "classification"
    # The confusion counts go in a table, which has room for whole names.
    drawn = [name for name in SHOWN if name in figures and not (name == "predictions" and by_class)]
    return templates.get_template("page.html").render(
        subject=subject,
        about=run.about,
        name=run.name,
        measure=MEASURES[subject.measure],
        cards=list(_cards(subject)),
        headline=_card(subject, subject.method, subject.measure),
        grounds=list(grounds(subject)),
        figures={name: Markup(as_svg(figures[name], name)) for name in drawn},
        scores=pd.DataFrame(_score_rows(subject)).dropna(axis=1, how="all").fillna("").to_dict("records"),
        meanings=meanings(subject.scores),
        design=[column for column in ("group", "batch") if column in once],
        classes=list(_class_rows(subject))[:MOST_ROWS] if by_class and len(once) else [],
        side_by_side=len(subject.colours) <= MOST_COLUMNS,
        populations=list(_population_rows(subject)),
        n_tested=len(once),
        n_bags=len(run.tables["bags"]) if "bags" in run.tables else None,
        n_mapped=len(distances),
        outliers=[short(bag, 80) for bag in distances["bag"][outliers(distances)]],
        bags=_bag_rows(subject, once.sort_values("bag").head(MOST_ROWS)),
        methods=methods_paragraph(subject),
    )


def _value(measure: str, value: float, sign: str = "") -> str:
    return number(measure, value, sign) + ("" if "accuracy" not in measure else " points" if sign else "%")


def _ends(row: pd.Series, measure: str, prefix: str = "", sign: str = "") -> str:
    """The interval in the columns that begin with `prefix`, if the run has it."""
    ends = row.reindex([f"{prefix}low", f"{prefix}high"]).dropna()
    return " to ".join(number(measure, end, sign) for end in ends)


def _beyond(subject: Subject) -> str:
    """What a gain is over. Without covariates, only bags that cannot be cut to one size have one."""
    return "the covariates" if subject.described.get("covariates") else "size"


def _prefix(subject: Subject, measure: str) -> str:
    """Of the columns that hold a measure's interval."""
    return "" if measure == subject.measure else "concordance_"


def _card(subject: Subject, method: str, measure: str) -> Card:
    row = subject.scores.loc[method]
    ends, chance = _ends(row, measure, _prefix(subject, measure)), _value(measure, row.get(f"chance_{measure}", 0.5))
    detail = f"95% interval {ends}; " * bool(ends) + f"chance {chance}"
    return Card(f"{MEASURES[measure][0]} of {method}", _value(measure, row[measure]), detail)


def _cards(subject: Subject) -> Iterator[Card]:
    """The measure that the verdict rests on comes first."""
    measure, row = subject.measure, subject.scores.loc[subject.method]
    yield from (_card(subject, method, subject.decisive) for method in (subject.method, subject.baseline) if method)
    if measure != subject.decisive:
        yield _card(subject, subject.method, measure)
    if pd.notna(row.get("gain")):
        detail = f"paired 95% interval {_ends(row, measure, 'gain_', '+')}"
        yield Card(f"What the bags add to {_beyond(subject)}", _value(measure, row["gain"], "+"), detail)


def _score_rows(subject: Subject) -> Iterator[dict[str, Any]]:
    """A column that no method has is dropped later."""
    measure = subject.measure
    for name, row in subject.scores.iterrows():
        yield {
            "Method": (name, ""),
            **{MEASURES[one][0]: _cell(row, one, one, _prefix(subject, one)) for one in (subject.decisive, measure)},
            "R²": _cell(row, "r2", "r2", "r2_"),
            f"Gain over {_beyond(subject)}": _cell(row, "gain", measure, "gain_", "+"),
            "p": (f"{row['p_value']:.2g}", "") if pd.notna(row.get("p_value")) else None,
        }


def _cell(row: pd.Series, column: str, measure: str, prefix: str, sign: str = "") -> tuple[str, str] | None:
    if pd.isna(row.get(column)):
        return None
    return _value(measure, row[column], sign).removesuffix(" points"), _ends(row, measure, prefix, sign)


def _class_rows(subject: Subject) -> Iterator[dict[str, Any]]:
    for name, counts in subject.confusion.iterrows():
        wrong = counts.drop(name)
        mistake = f"{short(wrong.idxmax(), 80)} ({wrong.max():,})" if wrong.any() else ""
        right = (
            f"{counts[name]:,} of {counts.sum():,} ({counts[name] / counts.sum():.0%})"
            if counts.any()
            else "not tested"
        )
        yield {"name": name, "counts": counts, "right": right, "mistake": mistake}


def _population_rows(subject: Subject) -> Iterator[dict[str, Any]]:
    if "populations" not in subject.run.tables:
        return
    frequencies = subject.labelled("frequencies")
    for row in subject.run.tables["populations"].fillna("").to_dict("records"):
        own = frequencies[frequencies["population"] == row["population"]]
        if subject.colours:
            means = own.groupby("label")["frequency"].mean().sort_values(ascending=False).head(4)
            shares = [f"{percent(share)} in {subject.named(str(label))}" for label, share in means.items()]
        else:
            shares = [percent(own["frequency"].mean())]
        yield row | {"caption": caption(row), "shares": shares}


def _chances(subject: Subject) -> dict[str, pd.Series]:
    """Each prediction's probability; or its rank, where a split's model gave all its bags much the same one."""
    rows, name = subject.held_out(), subject.named(subject.positive)
    chances = rows[f"p_{subject.positive}"]
    odds = logit(chances.clip(1e-12, 1 - 1e-12))
    splits = odds.groupby([rows[key] for key in rows.columns.intersection(["trial", "fold"])])
    sizes = splits.transform("size")
    flat = (splits.transform("max") - splits.transform("min") < FLAT) & (sizes > 1) & (odds.abs() < SURE)
    ranks = splits.rank(method="min", ascending=False).map("{:.0f} of ".format) + sizes.astype(str)
    shown = flat[subject.once_each().index]
    columns = {} if shown.all() else {f"Probability of {name}": chances.map("{:.2f}".format).mask(flat, "–")}
    return columns | ({f"Rank for {name}": ranks} if shown.any() else {})


def _bag_rows(subject: Subject, rows: pd.DataFrame) -> list[dict[str, str]]:
    columns = {column.title(): rows[column] for column in ("bag", "group", "batch") if column in rows}
    if subject.task == "survival":
        columns |= {
            "Time": rows["time"],
            "Event": rows["event"].map({0: "censored", 1: "seen"}),
            "Risk": rows["risk_group"],
        }
    else:
        columns |= {"True": rows["label"], "Predicted": rows["prediction"]}
    if len(subject.colours) == 2 and f"p_{subject.positive}" in rows:
        columns |= {title: column[rows.index] for title, column in _chances(subject).items()}
    texts = pd.DataFrame(columns).map(lambda value: f"{value:.4g}" if isinstance(value, float) else short(value, 60))
    return texts.to_dict("records")
