"""Columns that have one value for each bag, in the points' table or in a sheet."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wdmm_cli.bags import BoolArray, IntArray
from wdmm_cli.datasets.dataset import known
from wdmm_cli.datasets.readers.cells import (
    NO_NUMBER,
    as_numbers,
    coded,
    decimal_mark,
    folded,
    is_gap,
    marks,
    number,
    tidy,
)
from wdmm_cli.datasets.readers.membership import Membership
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table, is_numbered
from wdmm_cli.errors import InputError
from wdmm_cli.examples import Facts

Sources = list[tuple[Table, Membership]]  # the sheet, if there is one, and then the points

_GENOTYPE = re.compile(r"(([a-z])[/|]?\2\W*)+")  # in AA, Aa and aa, letter case is the whole difference
_ONE_IN = 4  # bags, at most, may have a second value in a column that is meant to have one for each


@dataclass(frozen=True)
class Fact:
    """One column's text for each bag, which is empty where the bag has none."""

    table: Table
    column: str
    ids: list[str]
    texts: list[str]

    def subset(self, keep: BoolArray) -> Fact:
        kept = np.flatnonzero(keep)
        return Fact(self.table, self.column, [self.ids[at] for at in kept], [self.texts[at] for at in kept])

    def refusal(self, text: str, problem: str) -> InputError:
        """An error about the first bag that has `text`."""
        has = f'has "{text}"' if text else "has nothing"
        return InputError(
            f'{self.table.path}: bag "{self.ids[self.texts.index(text)]}" {has} in "{self.column}"{problem}'
        )

    def filled(self, cure: str) -> NDArray[np.str_]:
        """The texts, of which every bag must have one."""
        if "" in self.texts:
            raise self.refusal("", f". {cure}")
        return np.array(self.texts)


class SlipError(InputError):
    """A column has two values in a few bags, and one in all the others. `usual` has each bag's commonest."""

    def __init__(self, problem: str, cure: str, usual: Fact) -> None:
        super().__init__(f"{problem} {cure}")
        self.problem, self.usual = problem, usual

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args  # the table need not travel between processes


def read_fact(table: Table, column: str, role: str, bags: Membership, options: ReadOptions) -> Fact:
    """A column's one value per bag. Rows that leave it blank are no conflict, and rows of no bag have the owner -1."""
    values, distinct = row_texts(table, column, role, options)
    values[bags.owners < 0] = 0
    chosen = np.zeros(len(bags.ids), np.int32)
    np.maximum.at(chosen, bags.owners, values)
    if role == "label" and options.any_label is not None:
        if (wanted := _place_of(options.any_label, distinct)) is not None:
            owners = bags.owners[values == wanted]
            chosen[owners], values[np.isin(bags.owners, owners)] = wanted, wanted
        elif "any_label" not in options.inherited:
            raise InputError(f'{table.path}: no point has "{options.any_label}" in "{column}". Check --any-label.')
    texts = [distinct[place] for place in chosen]
    clashes = np.flatnonzero((values != chosen[bags.owners]) & (values > 0))
    if role == "batch" and options.panel:  # a subject's panels may have been measured in several batches
        for owner, places in pd.Series(values[values > 0]).groupby(bags.owners[values > 0]).unique().items():
            texts[owner] = " + ".join(sorted(distinct[place] for place in places))
    elif len(clashes):
        owner = bags.owners[clashes[0]]
        rows = np.flatnonzero((bags.owners == owner) & (values > 0))
        other = rows[values[rows] != values[rows[0]]][0]
        first, second = values[rows[0]], values[other]
        odd = rows[0] if np.sum(values[rows] == first) == 1 < np.sum(values[rows] == second) else other
        what = f"{role}s" if role in ("label", "group") else f'values of "{column}"'
        both = f'"{distinct[first]}" and "{distinct[second]}"'
        problem = f'{table.where(odd)}: bag "{bags.ids[owner]}" has two {what}, {both}.'
        cure = "Correct one, or use --bag for a column that identifies one sample."
        if role == "label" and options.any_label is None:
            cure += " If a bag has a label when any of its points has it, name that label with --any-label."
        mixed = np.unique(bags.owners[clashes])
        if _ONE_IN * len(mixed) > np.sum(np.bincount(bags.owners[values > 0]) > 1):
            raise InputError(f"{problem} {cure}")
        rows = np.flatnonzero(np.isin(bags.owners, mixed) & (values > 0))
        counts = pd.DataFrame({"bag": bags.owners[rows], "place": values[rows]}).value_counts(ascending=True)
        for owner, place in counts.index:  # a bag's commonest comes last
            texts[owner] = distinct[place]
        raise SlipError(problem, cure, Fact(table, column, bags.ids, texts))
    return Fact(table, column, bags.ids, texts)


def row_texts(table: Table, column: str, role: str, options: ReadOptions) -> tuple[NDArray[np.int32], list[str]]:
    """Each row's place among a column's distinct texts, of which the first is the empty one."""
    codes, texts = coded(table.frame[column])
    if role not in ("group", "split", "panel"):
        texts = ["" if is_gap(text) else text for text in texts]
    if role in ("label", "event", "covariate", "fact"):
        texts = _plain_numbers(texts, table, column, options)
    texts = unified(texts, np.bincount(codes))
    distinct = ["", *dict.fromkeys(filter(None, texts))]
    places = {text: place for place, text in enumerate(distinct)}
    return np.array([places[text] for text in texts], np.int32)[codes], distinct


def _place_of(wanted: str, texts: list[str]) -> int | None:
    return next((place for place, text in enumerate(texts) if folded(text) == folded(wanted)), None)


def _plain_numbers(texts: list[str], table: Table, column: str, options: ReadOptions) -> list[str]:
    """If the texts are numbers, 1. and 1,0 as 1."""
    numbers = [text for text in texts if text.lower() not in NO_NUMBER]
    if not all(map(marks, numbers)) or pd.api.types.infer_dtype(table.frame[column].dropna()[:1].tolist()) != "string":
        return texts
    mark = options.decimal or table.decimal or decimal_mark(numbers, table.usual_decimal, table.path)
    # Codes such as 007 and 7 may be two classes, and long ones do not survive as floats.
    return [tidy(number(text, mark)) if marks(text) and not text.isdigit() else text for text in texts]


def unified(texts: list[str], counts: IntArray) -> list[str]:
    """Each text in the commonest spelling of those that differ from it only in letter case or spacing."""
    keys = [text if _GENOTYPE.fullmatch(folded(text)) else folded(text) for text in texts]
    spellings: dict[str, str] = {}
    for place in np.argsort(-counts, kind="stable"):
        spellings.setdefault(keys[place], texts[place])
    return [spellings[key] for key in keys]


def as_values(texts: list[str]) -> NDArray[Any]:
    """Numbers with NaN for gaps if the texts are numbers, and otherwise the texts. Codes such as 007 stay text."""
    values = {text: number(text, ".") for text in set(texts)}
    if any(isinstance(value, str) or np.isinf(value) or re.match(r"0\d", text) for text, value in values.items()):
        return np.array(texts)
    return np.array([values[text] for text in texts], np.float64)


def covariate_columns(sources: Sources, options: ReadOptions) -> dict[str, Fact]:
    """The columns that `options.covariates` stands for, each under the name that a model knows it by."""
    facts: dict[str, Fact] = {}
    for pattern in options.covariates or ():
        found: dict[str, Fact] = {}
        for table, bags in sources:
            barred = {table.roles.get(role) for role in ("bag", "label", "event", "weight", "split", "panel")}
            if (exact := table.find(pattern)) and exact in barred:
                raise InputError(
                    f'{table.path}: "{exact}" has another role, so it is no covariate. Change --covariates.'
                )
            for name in table.select([pattern], "covariates", required=False):
                if name not in barred and folded(name) not in found and not (exact and found):
                    found[folded(name)] = read_fact(table, name, "covariate", bags, options)
        if "covariates" not in options.inherited:
            facts |= {fact.column: fact for fact in found.values()}
        elif found:
            facts[pattern] = next(iter(found.values()))
        else:
            raise InputError(
                f'{sources[0][0].path} has no column "{pattern}", which the model takes as a covariate. Add it, with '
                "empty cells where it is not known, or give a sheet that has it with --labels."
            )
        if not found:
            raise sources[0][0].no_column(pattern, "covariates")
    return facts


def as_covariate(name: str, fact: Fact, options: ReadOptions) -> NDArray[Any]:
    """Numbers or categories: whichever the column holds or, for a saved model, whichever it held then."""
    if (levels := (options.levels or {}).get(name)) is not None:
        return np.array(respelled(fact.texts, levels))
    counts = Counter(text for text in fact.texts if text.lower() not in NO_NUMBER)
    words = [text for text in counts if not marks(text) or np.isinf(number(text, "."))]
    is_new = "covariates" in options.inherited
    if not counts and not any(fact.texts) and not is_new:
        raise InputError(f'{fact.table.path}: "{fact.column}" is empty. Fill it in, or take it out of --covariates.')
    # Beside a few codes, a word is one more category, as in 1, 2, 3a. Beside measurements it is a slip.
    numbers = counts.keys() - words
    are_codes = len(numbers) <= 10 and all(text.isdigit() and len(text) == 1 for text in numbers)
    if words and (is_new or (len(numbers) > len(words) and not are_codes)):
        raise fact.refusal(words[0], ", which is not a number as the others are. Correct it, or empty the cell.")
    if is_new:
        return np.array([number(text, ".") for text in fact.texts], np.float64)
    return as_values(fact.texts) if counts else np.array(fact.texts)


def respelled(texts: list[str], levels: list[str]) -> list[str]:
    """Each text as the known category that differs from it at most in letter case or spacing, if there is one."""
    spellings = {folded(level): level for level in levels} | {level: level for level in levels}
    return [spellings.get(text) or spellings.get(folded(text), text) for text in texts]


def other_facts(sources: Sources, used: Collection[str], options: ReadOptions) -> tuple[Facts, Facts]:
    """Every column that has one value in each bag, and that is neither `used` nor ignored; and those that nearly have.

    The latter have each bag's commonest value, so that a slip cannot hide patients from the test for groups.
    """
    facts: Facts = {}
    nearly: Facts = {}
    taken = set(map(folded, used))
    for table, bags in sources:
        spare = set(table.names) - {*(table.features or ()), *table.select(options.ignore or (), "ignore", False)}
        spare = {name for name in spare if not (table.named and is_numbered(name))}
        ends = [(rows, bags.owners[rows]) for rows in map(bags.rows, (slice(1000), slice(-1000, None)))]
        for name in table.names:
            if name not in spare or folded(name) in taken:
                continue
            if all(_plainly_varies(table.frame[name], *end) for end in ends):  # one end may be a bag with slips
                continue
            try:
                values = as_values(read_fact(table, name, "fact", bags, options).texts)
            except SlipError as slip:
                nearly[name] = as_values(slip.usual.texts)
                continue
            except InputError:  # it varies within a bag
                continue
            if known(values).any():
                facts[name] = values
                taken.add(folded(name))
    return facts, nearly


def _plainly_varies(column: pd.Series, span: slice | IntArray, owners: IntArray) -> bool:
    """A quick look at a few rows, which spares reading every id and measurement as text."""
    if column.dtype.kind in "iuf":
        steps = np.diff(as_numbers(column)[span].astype(float))
        changes = np.sum(np.abs(steps[(np.diff(owners) == 0) & (owners[1:] >= 0)]) > 0)
        return bool(changes > 4 + 2 * np.count_nonzero(np.diff(owners)) / _ONE_IN)  # a slip makes two
    codes = pd.factorize(column.iloc[span])[0]
    rows = (codes >= 0) & (owners >= 0)
    pairs = np.unique(owners[rows].astype(np.int64) * len(codes) + codes[rows])
    return bool(rows.any() and np.bincount(pairs // len(codes)).max() > 3)  # a value may be spelled in several ways
