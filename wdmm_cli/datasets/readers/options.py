"""What a user can say about their files."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from wdmm_cli.errors import InputError

ROLES = ("bag", "label", "weight", "group", "split")
CHOICES = {"task": ("classification", "regression"), "missing": ("error", "drop"), "decimal": (".", ",")}

# How files were saved (encoding, decimal mark, worksheet) is left out: the next ones may be saved otherwise.
_REMEMBERED = ("bag", "label", "weight", "group", "ignore", "task", "missing", "arcsinh", "obsm", "n_columns")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The reader options of the command line; `read_dataset` describes them."""

    bag: str | None = None
    label: str | None = None
    weight: str | None = None
    group: str | None = None
    split: str | None = None
    features: Sequence[str] | None = None
    ignore: Sequence[str] | None = None
    labels: Path | None = None
    by_position: bool = False
    task: Literal["classification", "regression"] | None = None
    missing: Literal["error", "drop"] | None = None
    arcsinh: float | None = None
    obsm: str | None = None
    sheet: str | None = None
    header: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    labelled: bool = False  # every bag must have a label
    model_features: tuple[str, ...] | None = None  # the features of the saved model that the bags are for
    n_columns: int | None = None  # how many columns that model's files had, if they had no header
    is_sheet: bool = False  # the table is a label sheet, all of which is text
    inherited: frozenset[str] = frozenset()  # options that came from that model, whose columns may be absent

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise InputError(f'--{name} is "{getattr(self, name)}". Use "{choices[0]}" or "{choices[1]}".')
        if self.arcsinh is not None and not 0 < self.arcsinh < float("inf"):
            raise InputError(f"--arcsinh is {self.arcsinh}. Give a positive cofactor, such as 5 or 150.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError as error:
            raise InputError(f'There is no encoding "{self.encoding}". Try --encoding cp1252 or utf-16.') from error
        if self.by_position and self.labels is None:
            raise InputError("--by-position pairs bags with the rows of a label sheet. Name the sheet with --labels.")

    def recipe(self) -> dict[str, Any]:
        """What a model must remember to read new files alike, as JSON."""
        return {name: getattr(self, name) for name in _REMEMBERED if getattr(self, name) is not None}

    def following(self, recipe: dict[str, Any]) -> ReadOptions:
        """These options, with a model's `recipe` for those that were not given."""
        for name in ("arcsinh", "obsm"):
            if getattr(self, name) not in (None, recipe.get(name)):
                fitted = f"with --{name} {recipe[name]}" if name in recipe else f"without --{name}"
                raise InputError(f"The model was fitted {fitted}, and reads new files alike. Leave out --{name}.")
        defaults = {name: recipe[name] for name in _REMEMBERED if name in recipe and getattr(self, name) is None}
        return replace(self, **defaults, inherited=frozenset(defaults))
