"""What is known of each bag: its label, its group and its side of a split."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wdmm_cli.bags import BoolArray
from wdmm_cli.datasets.readers.cells import NO_LABEL, coded, decimal_mark, folded, marks, number, tidy
from wdmm_cli.datasets.readers.membership import Membership
from wdmm_cli.datasets.readers.options import ReadOptions
from wdmm_cli.datasets.readers.table import Table
from wdmm_cli.errors import InputError

_PERSON = re.compile(r"(patient|donor|subject|participant|individual|animal|mouse)[\W_]*(id)?")
_SIDES = {"train": False, "training": False, "test": True, "testing": True}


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


def read_fact(table: Table, role: str, bags: Membership, options: ReadOptions) -> Fact:
    """A role's one value per bag. Rows that leave it blank are no conflict, and rows of no bag have the owner -1."""
    column = table.roles[role]
    codes, texts = coded(table.frame[column])
    texts = _unified(_plain_labels(texts, table, options) if role == "label" else texts, np.bincount(codes))
    distinct = ["", *dict.fromkeys(filter(None, texts))]
    places = {text: place for place, text in enumerate(distinct)}
    values = np.array([places[text] for text in texts], np.int32)[codes]
    values[bags.owners < 0] = 0
    chosen = np.zeros(len(bags.ids), np.int32)
    np.maximum.at(chosen, bags.owners, values)
    if len(clashes := np.flatnonzero((values != chosen[bags.owners]) & (values > 0))):
        owner = bags.owners[clashes[0]]
        rows = np.flatnonzero((bags.owners == owner) & (values > 0))
        other = rows[values[rows] != values[rows[0]]][0]
        raise InputError(
            f'{table.where(other)}: bag "{bags.ids[owner]}" has two {role}s, "{distinct[values[rows[0]]]}" and '
            f'"{distinct[values[other]]}". Correct one, or use --bag for a column that identifies one sample.'
        )
    return Fact(table, column, bags.ids, [distinct[place] for place in chosen])


def _plain_labels(texts: list[str], table: Table, options: ReadOptions) -> list[str]:
    """Gaps as empty text and, if the labels are numbers, 1. and 1,0 as 1."""
    texts = ["" if text.lower() in NO_LABEL else text for text in texts]
    if not all(marks(text) for text in texts if text):
        return texts
    mark = options.decimal or table.decimal or decimal_mark(texts, table.usual_decimal, table.path)
    # Codes such as 007 and 7 may be two classes, and long ones do not survive as floats.
    return [text if text.isdigit() else tidy(number(text, mark)) for text in texts]


def _unified(texts: list[str], counts: NDArray[Any]) -> list[str]:
    """Each text in the commonest spelling of those that differ from it only in letter case or spacing."""
    spellings: dict[str, str] = {}
    for place in np.argsort(-counts, kind="stable"):
        spellings.setdefault(folded(texts[place]), texts[place])
    return [spellings[folded(text)] for text in texts]


def as_labels(fact: Fact, task: str | None, notes: list[str]) -> NDArray[Any]:
    """Text for classes, or float64 for a regression target."""
    counts = Counter(fact.texts)
    words = [text for text in counts if not marks(text) or not np.isfinite(number(text, "."))]
    values = np.array([number(text, ".") for text in fact.texts if marks(text)], np.float64)
    # Beside codes, a word is one more class, as in 1, 2, 3a. Beside measurements it is a slip.
    is_text = bool(words) and (2 * len(words) >= len(counts) or _are_classes(values[np.isfinite(values)]))
    if task == "classification" or (task is None and is_text):
        _check_spelling(fact, counts)
        return np.array(fact.texts)
    if words:
        raise fact.refusal(words[0], ", which is not a number. Correct it, or give --task classification.")
    if task is not None:
        return values
    are_classes = _are_classes(values)
    if len(counts) > 2 and (values % 1 == 0).all():
        taken, other = ("classes", "regression") if are_classes else ("a regression target", "classification")
        notes.append(
            f'"{fact.column}" has {len(counts):,} whole numbers, taken as {taken}. If not, give --task {other}.'
        )
    return np.array(fact.texts) if are_classes else values


def _are_classes(values: NDArray[np.float64]) -> bool:
    """Whether numbers are codes: two values, a few whole ones that recur, or a recurring run such as 0 to 39."""
    distinct = np.unique(values)
    if (distinct % 1 != 0).any():
        return len(distinct) <= 2 and len(values) >= 3 * len(distinct)
    is_run = distinct[0] in (-1, 0, 1) and distinct[-1] - distinct[0] == len(distinct) - 1
    if len(distinct) <= (4 if is_run else 2):
        return True
    return len(values) >= 3 * len(distinct) and (is_run or len(distinct) <= 10)


def _check_spelling(fact: Fact, counts: Counter[str]) -> None:
    """A slip such as "sick." beside "sick" would make a class of its own."""
    keys = set(map(folded, counts))
    for text in counts:
        if (bare := text.rstrip(".,;:")) != text and folded(bare) in keys:
            raise fact.refusal(text, f', and others have "{bare}". Spell them alike, or rename one of the classes.')


def as_groups(fact: Fact) -> NDArray[np.str_]:
    if "" in fact.texts:
        raise fact.refusal("", ". Give every bag a group; one that stands alone can have its own.")
    return np.array(fact.texts)


def as_split(fact: Fact) -> BoolArray:
    if odd := [text for text in fact.texts if folded(text) not in _SIDES]:
        raise fact.refusal(odd[0], '. For --split, write "train" or "test" for every bag.')
    return np.array([_SIDES[folded(text)] for text in fact.texts])


def person_column(table: Table, bags: Membership) -> str | None:
    """The column, if any, that names people with several bags, whom a split would otherwise cut in two."""
    for name in table.names:
        if _PERSON.fullmatch(folded(name)) and name not in table.roles.values():
            codes, texts = coded(table.frame[name])
            codes = pd.factorize(np.array([folded(text) for text in texts]))[0][codes]
            pairs = pd.unique((bags.owners.astype(np.int64) * len(texts) + codes)[bags.owners >= 0])
            if len(pairs) == len(np.unique(pairs // len(texts))) > len(np.unique(pairs % len(texts))) > 1:
                return name
    return None
