"""What a comparison sets against what, once groups, pairs, batches and covariates are allowed for."""

from __future__ import annotations

import numpy as np

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.datasets.classes import is_control
from wdmm_cli.datasets.dataset import Dataset, counted, listed
from wdmm_cli.errors import InputError
from wdmm_cli.evaluation.concordance import codes
from wdmm_cli.evaluation.shuffles import Shuffler, leaders
from wdmm_cli.evaluation.splits import units_of
from wdmm_cli.learners.measuring.covariates import covariate_levels, covariate_panel
from wdmm_cli.learners.tasks.base import group_sums
from wdmm_cli.learners.tasks.registry import make_task
from wdmm_cli.transforms.populations.search import Adjustment


class Design:
    """A linear model of each bag's features: the label's `columns`, after the nuisance.

    Attributes
    ----------
    columns : array of shape (n_bags, n_columns)
        One for two classes; one for each of several; a number or a survival residual, in standard deviations.
    names : list of str
        What an effect of each column sets against what.
    paired : bool
        Whether most groups hold several labels. Each group is then compared with itself alone.
    """

    def __init__(self, dataset: Dataset) -> None:
        assert dataset.labels is not None
        labels, self.dataset = dataset.labels, dataset
        if len(values := np.unique(labels)) < 2 and dataset.events is None:
            raise InputError(f'Every bag has the label "{values[0]}". A comparison needs two or more labels.')
        self.units = units = units_of(dataset)
        alike = leaders(units, labels)
        self.weights = 1 / np.bincount(alike)[alike]
        self.paired = dataset.groups is not None and (np.bincount(units[np.unique(alike)]) > 1).mean() >= 0.5
        task = make_task(dataset.task, labels, units, events=dataset.events, batches=dataset.batches)
        if dataset.task == "classification" and len(values) == 2:
            case = int(is_control(values[0]) or not is_control(values[1]))
            self.columns, self.names = task.targets[:, [case]], [f"{values[case]} against {values[1 - case]}"]
        elif dataset.task == "classification":
            self.columns, self.names = task.targets, [f"{one} against the rest" for one in values]
        else:
            self.columns = (task.targets - task.targets.mean()) / (task.targets.std() or 1)
            self.names = ["higher risk" if dataset.task == "survival" else "higher label"]
        self._nuisance = np.empty((len(labels), 0))
        for cause, columns in self._nuisances():
            self._nuisance = np.hstack((self._nuisance, columns))
            whole = self.adjustment(np.arange(len(labels)))
            if not whole.contrasts(self.columns).any():
                raise InputError(
                    f"The label is wholly confounded with {cause}, so no difference could be put down to it. "
                    "A comparison needs bags that are alike in that and differ in their label."
                )
        whole = self.adjustment(np.arange(len(labels)))
        self.rank = np.linalg.matrix_rank(whole.contrasts(self.columns))
        self.freedom = round(self.weights.sum()) - whole.basis.shape[1] - self.rank
        if self.freedom < 1 or not self.rank:
            raise InputError(
                f"{counted(units.max() + 1, 'independent bag or group', 'independent bags or groups')} are too few to "
                "tell a difference from chance. Give more bags of each label, or fewer classes or covariates."
            )
        # What covariates explain of a label stays where it is, and only the rest is shuffled (Winkler et al., 2014).
        moved = whole.residuals(self.columns) / whole.roots if dataset.examples.covariates else self.columns
        # A unit's bags of one label count as one, so they are shuffled as one.
        batches = np.zeros(len(labels)) if dataset.batches is None else dataset.batches
        firsts, self._cells = np.unique(leaders(alike, batches), return_inverse=True)
        self._shuffled = group_sums(moved, self._cells) / np.bincount(self._cells)[:, None]
        self._shuffler = Shuffler(labels[firsts], units[firsts], batches[firsts])

    def adjustment(self, rows: IntArray) -> Adjustment:
        return Adjustment(self.weights[rows], self._nuisance[rows])

    def arrangement(self, seed: int, index: int) -> FloatArray:
        """The columns under shuffle number `index`; at 0, as they were observed."""
        return self._shuffled[self._shuffler.sources(seed, index)[self._cells]] if index else self.columns

    def summary(self) -> str:
        """How the comparison was made, as a sentence."""
        dataset, n_units = self.dataset, self.units.max() + 1
        parts = [counted(len(self.units), "subject" if len(dataset.examples.panels) > 1 else "bag")]
        if n_units < len(self.units):
            parts.append(f"in {counted(n_units, 'group')}" + ", each against itself" * bool(self.paired))
        if dataset.batches is not None:
            parts.append(f"within {counted(len(np.unique(dataset.batches)), 'batch', 'batches')}")
        if dataset.examples.covariates:
            parts.append(f"adjusted for {listed(dataset.examples.covariates)}")
        return f"Compared {', '.join(parts)}."

    def _nuisances(self) -> list[tuple[str, FloatArray]]:
        dataset, found = self.dataset, []
        if self.paired:
            found.append(("the groups", _indicators(self.units)))
        if dataset.batches is not None:
            found.append(("the batches", _indicators(codes(dataset.batches))))
        if covariates := dataset.examples.covariates:
            table = covariate_panel(covariates, covariate_levels(covariates)).bags.table
            # A missing value gets a level of its own, so what fills it does not matter.
            gaps, known = np.isnan(table), np.ma.masked_invalid(table)
            standard = ((known - known.mean(axis=0)) / known.std(axis=0)).filled(0)
            found.append((f"the covariates ({listed(covariates)})", np.hstack((standard, gaps))))
        return found


def _indicators(numbers: IntArray) -> FloatArray:
    return np.eye(numbers.max() + 1)[numbers]
