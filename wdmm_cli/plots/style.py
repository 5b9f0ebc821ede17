"""One look for every figure: sizes, colours that colour-blind readers can tell apart, and repeatable files."""

from __future__ import annotations

import re
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, LogFormatterMathtext, StrMethodFormatter
from numpy.typing import NDArray

from wdmm_cli import progress
from wdmm_cli.datasets.classes import is_control
from wdmm_cli.plots.fonts import add_fonts
from wdmm_cli.storage import atomic_file

# Okabe & Ito's palette, then Paul Tol's muted one.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
BLACK, GREY = "#000000", "#888888"
_MUTED = ("#332288", "#882255", "#999933", "#44AA99", "#AA4499", "#117733", "#CC6677", "#DDCC77")
_CLASS_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, VERMILION, SKY, *_MUTED)

_METHODS = {
    "wdmm-linear": ("WDMM + linear SVM", BLUE),
    "wdmm-gaussian": ("WDMM + Gaussian SVM", SKY),
    "smm": ("SMM", VERMILION),
    "sw-krr": ("SW-KRR", GREEN),
    "wdmm-kl": ("WDMM on KL", PURPLE),
    "mean-baseline": ("Mean baseline", GREY),
    "auto": ("auto", BLACK),
    "auto-descriptors": ("auto, without a codebook", BLACK),
    "wdmm-linear-squared": ("WDMM + linear SVM, on W²", BLUE),
    "wdmm-gaussian-squared": ("WDMM + Gaussian SVM, on W²", SKY),
    "smm-located": ("SMM with a location weight", VERMILION),
    "sw2": ("Sliced W2", GREEN),
    "sw1": ("Sliced W1", _MUTED[0]),
    "krr:mmd": ("MMD", ORANGE),
    "krr:hellinger": ("Hellinger", _MUTED[1]),
    "krr:tv": ("Total variation", _MUTED[2]),
    "pixels": ("Pixel RBF", _MUTED[4]),
}

_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # names come from users, and a $ in one is no formula; write symbols in Unicode
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#EBEBEB",
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "savefig.dpi": 200,
}
_NO_STAMPS = {"png": {"Software": None}, "pdf": {"Creator": None, "Producer": None, "CreationDate": None}}


def new_figure(rows: int = 1, cols: int = 1, size: tuple[float, float] | None = None) -> tuple[Figure, NDArray[Any]]:
    """A figure `size` inches wide and high in all, and its axes as a 2-D array.

    Matplotlib reads its settings as each artist is made, so this switches the whole process to our style.
    """
    matplotlib.style.use(["default", _STYLE])
    figure = Figure(figsize=size or (3.4 * cols, 2.8 * rows), layout="constrained")
    return figure, figure.subplots(rows, cols, squeeze=False)


def save_figure(figure: Figure, stem_path: Path) -> list[Path]:
    """Write `stem_path`.png and .pdf, the same bytes each time, and return their paths."""
    paths = [stem_path.with_name(f"{stem_path.name}.{kind}") for kind in _NO_STAMPS]
    with finished(figure) as undrawn:
        for path, (kind, metadata) in zip(paths, _NO_STAMPS.items(), strict=True):
            with atomic_file(path) as file:
                figure.savefig(file, format=kind, metadata=metadata)
            figure.set_layout_engine("none")  # laying it out again would take as long as drawing it
    if undrawn:
        progress.note(
            f"No installed font has {' '.join(undrawn[:8])}, so {paths[0]} and its PDF show boxes there. "
            "Install one that has, such as Noto Sans, and draw again."
        )
    return paths


@contextmanager
def finished(figure: Figure) -> Iterator[list[str]]:
    """Ready a figure to be saved within the block, which is given the characters that no font can draw."""
    _plain_log_ticks(figure)
    borrowed, undrawn = add_fonts(figure)
    # Many system fonts have PostScript outlines, which are not valid in a PDF as Type 42.
    with warnings.catch_warnings(), matplotlib.rc_context({"pdf.fonttype": 3 if borrowed else 42}):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield undrawn


def method_colour(name: str) -> str:
    """A method's colour, which depends on its name alone and so is the same in every figure."""
    name = name.partition(" (")[0]  # as under a check: "auto (equal sizes)"
    if name.endswith("-baseline"):
        return GREY
    return _METHODS[name][1] if name in _METHODS else _MUTED[zlib.crc32(name.encode()) % len(_MUTED)]


def method_label(name: str) -> str:
    return _METHODS[name][0] if name in _METHODS else name


def short(text: Any, most: int = 24) -> str:
    """Users' text on one line that a label has room for. The middle goes, since names often differ at their ends."""
    line = re.sub(r"[\x00-\x1f\x7f]", " ", str(text))
    return line if len(line) <= most else f"{line[: most - 1 - most // 3]}…{line[-(most // 3) :]}"


def add_legend(owner: Axes | Figure, entries: Sequence[tuple[Any, str]], **settings: Any) -> None:
    """A legend of handles and texts. Matplotlib would drop a text that begins with an underscore."""
    legend = owner.legend([handle for handle, _ in entries], ["-"] * len(entries), **settings)
    for drawn, (_, text) in zip(legend.get_texts(), entries, strict=True):
        drawn.set_text(text)


def class_colours(labels: Iterable[Any]) -> dict[Any, str]:
    """Each class's colour, the same in every figure. Controls come first, and then the rest in alphabetical order."""
    ordered = sorted(set(labels), key=lambda label: (not is_control(label), str(label)))
    return {label: class_colour(index) for index, label in enumerate(ordered)}


def batch_colours(batches: Iterable[Any]) -> dict[Any, str]:
    """Colours that the first few classes do not have."""
    return {batch: _MUTED[index % len(_MUTED)] for index, batch in enumerate(sorted(set(batches), key=str))}


def class_colour(index: int) -> str:
    return _CLASS_COLOURS[index % len(_CLASS_COLOURS)]


def _plain_log_ticks(figure: Figure) -> None:
    """A logarithmic axis writes its ticks as formulas by default, which our style would show raw."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
            axis.set_minor_formatter(_MinorTicks())


class _MinorTicks(LogFormatter):
    """Labels the minor ticks that Matplotlib would, in the major ticks' notation."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return super().__call__(x, pos) and f"{x:g}"
