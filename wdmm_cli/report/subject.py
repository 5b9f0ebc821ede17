"""What a run's figures and its page both show: which method, which predictions, and in which colours."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from wdmm_cli.datasets.classes import class_named, is_control
from wdmm_cli.evaluation.checks import EQUAL_SIZES
from wdmm_cli.evaluation.runs import Run
from wdmm_cli.evaluation.summary import COVARIATES_BASELINE
from wdmm_cli.plots.style import class_colours, short


@dataclass(frozen=True)
class Subject:
    run: Run

    @property
    def name(self) -> str:
        """Empty for data that was given in memory, whose name says nothing."""
        return "" if self.run.name == "data" else self.run.name

    @property
    def task(self) -> str:
        return self.run.about["task"]

    @property
    def measure(self) -> str:
        return self.run.about["measure"]

    @property
    def described(self) -> dict[str, Any]:
        """How the dataset was read. A run of format 1 does not say."""
        return self.run.about.get("dataset", {})

    @property
    def target(self) -> str:
        return self.described.get("columns", {}).get("label", "time" if self.task == "survival" else "label")

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each method's row of the summary at the largest sizes."""
        return self.run.summary.groupby("method", sort=False).tail(1).set_index("method", drop=False)

    @cached_property
    def method(self) -> str:
        """The best one. If bag size predicts the label, only its score at equal sizes speaks for the points."""
        return self._checked(self.run.about["best"])

    @cached_property
    def reference(self) -> str | None:
        """The baseline that the bags must add to."""
        name = self._checked(COVARIATES_BASELINE)
        return name if name in self.scores.index and name != self.method else None

    @cached_property
    def decisive(self) -> str:
        """The measure that a verdict rests on: how well the bags are put in order. Format 1 has no verdict."""
        name = {"classification": "auc", "regression": "concordance"}.get(self.task, self.measure)
        return name if pd.notna(self.scores.loc[self.method].get(name)) else self.measure

    @cached_property
    def baseline(self) -> str | None:
        """The one that the bags must add to, or else the best by the `decisive` measure."""
        others = self.scores[self.scores["method"].str.endswith("-baseline")].drop(self.method, errors="ignore")
        merits = others[self.decisive].dropna() * (-1 if self.decisive == "rmse" else 1)
        return self.reference or (str(merits.idxmax()) if len(merits) else None)

    def named(self, label: str) -> str:
        return class_named(short(label, 40), short(self.target))

    def _checked(self, method: str) -> str:
        return name if (name := f"{method} ({EQUAL_SIZES})") in self.scores.index else method

    def held_out(self, method: str | None = None) -> pd.DataFrame:
        """All of a method's predictions; by default, the best one's."""
        rows = self.run.predictions[self.run.predictions["method"] == (method or self.method)]
        return rows.astype(dict.fromkeys(("label", "prediction"), str if self.task == "classification" else float))

    def once_each(self, method: str | None = None) -> pd.DataFrame:
        """Each bag's prediction from the first split that held it out. An average would flatter the model."""
        return self.held_out(method).sort_values("trial", kind="stable").drop_duplicates("bag")

    def labelled(self, name: str) -> pd.DataFrame:
        """A table with its labels as text for classes, and else as numbers."""
        return self.run.tables[name].astype({"label": str if self.task == "classification" else float})

    @cached_property
    def colours(self) -> dict[str, str]:
        """Of every class in the run; empty unless it classifies."""
        if self.task != "classification":
            return {}
        columns = [
            table[name] for table in self.run.tables.values() for name in ("label", "prediction") if name in table
        ]
        return class_colours(str(label) for column in columns for label in column.unique())

    @cached_property
    def confusion(self) -> pd.DataFrame:
        rows, classes = self.once_each(), list(self.colours)
        return pd.crosstab(rows["label"], rows["prediction"]).reindex(index=classes, columns=classes, fill_value=0)

    @cached_property
    def positive(self) -> str:
        """Of two classes, the one whose detection the ROC curve shows: the rarer, unless it is named like a control."""
        labels = self.run.tables.get("bags", self.once_each())["label"].astype(str)
        return min(self.colours, key=lambda name: (is_control(name), (labels == name).sum()))
