"""Bags: an immutable collection of weighted point sets."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wdmm_cli import stacking
from wdmm_cli.edges import Edges
from wdmm_cli.errors import InputError
from wdmm_cli.stacking import LARGEST_COORDINATE, BoolArray, FloatArray, IntArray, Names, Points, frozen, rows_of

if TYPE_CHECKING:
    from wdmm_cli.transforms.base import Transform

__all__ = ["LARGEST_COORDINATE", "Bags", "BoolArray", "FloatArray", "IntArray", "Names", "Points", "as_bags"]

_AT_ONCE = 2**20  # coordinates that are few enough to copy
_FIELDS = ("table", "offsets", "weights", "masses", "codes", "features", "steps", "edges")
_LABELS = {"masses", "features", "steps"}  # these describe the points, and nothing is derived from them


class Bags:
    """Bags of weighted points, stacked end to end.

    Parameters
    ----------
    bags : sequence of arrays of shape (n_points, n_features), one 3-D array, or a list of NetworkX graphs
        A 1-D array is a bag of points on a line. Data frames are matched by their columns' names. In a masked array,
        a row that is masked throughout is padding. Points stay float32 if all of them are; others become float64.
    weights : sequence of arrays of shape (n_points,), optional
        Non-negative masses, such as counts. Each bag's are scaled to sum to one.

    Attributes
    ----------
    offsets : array of shape (n_bags + 1,)
        Bag ``i`` is rows ``offsets[i]:offsets[i + 1]`` of `points` and `weights`.
    masses : array of shape (n_bags,)
        Each bag's total before its weights were scaled: its number of points, if it came without weights.
    features : tuple of str or None
        The features' names, where they are known.
    steps : tuple of Transform
        What reading has already done to the points, such as arcsinh. A model does not do it again.
    codes : array of shape (total_points,) or None
        For histograms, each stacked point's row in `support`.
    edges : Edges or None
        For graphs, which points are neighbours.

    See Also
    --------
    pairwise_distances : The distances between bags.

    Notes
    -----
    The arrays are C-contiguous and read-only, so a kernel that takes them compiles once. A large selection, such as
    ``bags[training]``, copies nothing until its `points`, `table` or `weights` are asked for all at once.

    Examples
    --------
    >>> bags = Bags([[[0, 0], [2, 4]], [[1, 1]]], weights=[[1, 3], [5]])
    >>> bags
    Bags(2 bags of 1 to 2 points, 2 features)
    >>> bags.means.tolist(), bags.masses.tolist()
    ([[1.5, 3.0], [1.0, 1.0]], [4.0, 5.0])
    """

    offsets: IntArray
    masses: FloatArray
    codes: IntArray | None
    features: tuple[str, ...] | None
    steps: tuple[Transform, ...]
    edges: Edges | None
    _table: Points
    _weights: FloatArray | None  # None where each bag's points weigh alike
    _starts: IntArray | None = None  # of a large selection: where its bags lie in the two arrays of the whole

    def __init__(self, bags: Any, weights: Any = None) -> None:
        if not isinstance(bags, Bags) and stacking.are_graphs(bags := stacking.listed(bags)):
            from wdmm_cli.graphs import graph_bags

            bags = graph_bags(bags)
        if not isinstance(bags, Bags):
            points, sizes, masses, features = stacking.stacked_input(bags, weights)
            bags = Bags.from_stacked(points, sizes, masses)
            bags.features = features
        elif weights is not None:
            made = Bags.from_stacked(bags.points, bags.sizes, stacking.stacked_weights(weights, bags.sizes))
            bags = made.replaced(features=bags.features, steps=bags.steps, edges=bags.edges)
        self.__dict__.update(bags.__dict__)

    @classmethod
    def from_stacked(
        cls, points: ArrayLike, sizes: ArrayLike, weights: ArrayLike | None = None, names: Names = None
    ) -> Bags:
        """Bags from points already stacked in order, which are not copied. Errors use `names` for the bags."""
        table, offsets = stacking.numbers(points, "points"), stacking.checked_offsets(sizes, names)
        stacking.check_points(table, offsets, names)
        if weights is None:
            return cls._of(table, offsets, None, np.array(sizes, np.float64))
        return cls._of(table, offsets, *stacking.normalised(weights, offsets, names))

    @classmethod
    def from_histograms(cls, support: ArrayLike, counts: Any, names: Names = None) -> Bags:
        """Bags that weight one shared `support` (n_bins, n_features) by `counts` (n_bags, n_bins), dense or sparse."""
        table, offsets, codes, masses = stacking.stacked_histograms(support, counts, names)
        return cls._of(table, offsets, *stacking.normalised(masses, offsets, names), codes)

    @classmethod
    def _of(
        cls,
        table: Points,
        offsets: IntArray,
        weights: FloatArray | None,
        masses: FloatArray,
        codes: IntArray | None = None,
        features: tuple[str, ...] | None = None,
        steps: tuple[Transform, ...] = (),
        edges: Edges | None = None,
    ) -> Bags:
        bags = cls.__new__(cls)
        bags.masses, bags.features, bags.steps, bags.edges = frozen(masses), features, steps, edges
        bags._table, bags.offsets = frozen(table), frozen(offsets)
        bags._weights = None if weights is None else frozen(weights)
        bags.codes = None if codes is None else frozen(codes.astype(np.int64, copy=False))
        return bags

    def _field(self, name: str) -> Any:
        return None if name == "weights" and self.unweighted else getattr(self, name)

    def replaced(self, **changes: Any) -> Bags:
        """These bags with some attributes changed. Nothing is checked or copied."""
        if not changes.keys() <= _LABELS:
            return Bags._of(**{name: self._field(name) for name in _FIELDS if name not in changes}, **changes)
        bags = Bags(self)
        bags.__dict__.update(changes, masses=frozen(changes.get("masses", self.masses)))
        return bags

    def mapped(self, table: Points, features: tuple[str, ...] | None = None) -> Bags:
        """The same bags with each row of `table`, in their own precision, in place of its point or bin."""
        return self.replaced(table=np.asarray(table, self.dtype), features=features)

    def transformed(self, function: Callable[[Points], Points], features: tuple[str, ...] | None = None) -> Bags:
        """`mapped` by a function of rows, which sees a run of bags at a time, so that its own copies stay small."""
        return self.mapped(self._assembled(lambda run: function(run.table)), features)

    def _assembled(self, function: Callable[[Bags], Points]) -> Points:
        if self.codes is not None or self.offsets[-1] * self.n_features <= _AT_ONCE:
            return function(self)
        table, start = np.empty(0), 0
        for rows in map(function, self.runs()):
            table = table if start else np.empty((self.offsets[-1], rows.shape[1]), self.dtype)
            table[start : start + len(rows)] = rows
            start += len(rows)
        return table

    def widened(self) -> Bags:
        """The bags with their points in float64."""
        return self if self.dtype == stacking.DOUBLE else self.replaced(table=self.table.astype(np.float64))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays that `from_arrays` rebuilds these bags from, bit for bit. Unweighted bags have no weights."""
        arrays = {name: array for name in _FIELDS if isinstance(array := self._field(name), np.ndarray)}
        return arrays | (self.edges.to_arrays() if self.edges else {})

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Bags:
        """The inverse of `to_arrays`. Compiled code trusts these arrays, so their shapes are checked."""
        table, codes = stacking.numbers(arrays["table"], "the stored table"), arrays.get("codes")
        offsets = stacking.checked_offsets(np.diff(arrays["offsets"]), None)
        weights = np.asarray(arrays["weights"], np.float64) if "weights" in arrays else None
        masses = np.asarray(arrays.get("masses", np.diff(offsets)), np.float64)  # version 1 files hold none
        fits = table.ndim == 2 and len(table if codes is None else codes) == offsets[-1]
        fits = fits and masses.shape == offsets[1:].shape and (weights is None or weights.shape == (offsets[-1],))
        if not fits or (codes is not None and not 0 <= codes.min() <= codes.max() < len(table)):
            raise InputError("the stored points, weights and offsets do not fit together.")
        return cls._of(table, offsets, weights, masses, codes, edges=Edges.from_arrays(arrays, np.diff(offsets)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Bags._of, tuple(map(self._field, _FIELDS))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        sizes = f"{self.sizes.min()} to {self.sizes.max()}" if len(self) else "no"
        return f"Bags({len(self)} bags of {sizes} points, {self.n_features} features)"

    def __iter__(self) -> Iterator[Points]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Points: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | NDArray[Any] | tuple[Any, ...]) -> Bags: ...
    def __getitem__(self, index: Any) -> Points | Bags:
        """One bag's points for an integer; a collection for a slice, mask or index array."""
        if isinstance(index, tuple):  # scikit-learn's splitters write X[indices, ...]
            index = index[0]
        if isinstance(index, int | np.integer):
            span = self._span(index)
            return self._table[span if self.codes is None else self.codes[span]]
        chosen = np.arange(len(self))[index]
        starts, sizes = self._firsts[chosen], self.sizes[chosen]
        offsets, masses = np.concatenate(([0], np.cumsum(sizes))), self.masses[chosen]
        if len(chosen) and (starts[1:] - starts[:-1] == sizes[:-1]).all():  # a run of bags shares memory
            subset = self._select(slice(starts[0], starts[0] + offsets[-1]), offsets, masses)
        elif self.codes is None and offsets[-1] * self.n_features > _AT_ONCE:
            subset = self._select(slice(None), offsets, masses)
            subset._starts = frozen(starts)
        else:
            subset = self._select(rows_of(starts, offsets), offsets, masses)
        subset.edges = self.edges.of_bags(chosen) if self.edges else None
        for name in self.__dict__.keys() & {"digests", "means", "variances"}:
            subset.__dict__[name] = frozen(self.__dict__[name][chosen])
        return subset

    def _select(self, rows: Any, offsets: IntArray, masses: FloatArray) -> Bags:
        table, codes = (self._table[rows], None) if self.codes is None else (self._table, self.codes[rows])
        weights = None if self._weights is None else self._weights[rows]
        return self.replaced(table=table, offsets=offsets, weights=weights, masses=masses, codes=codes)

    @property
    def _firsts(self) -> IntArray:
        return self.offsets[:-1] if self._starts is None else self._starts

    def _span(self, index: Any) -> slice:
        start = self._firsts.item(index)
        return slice(start, start + self.sizes.item(index))

    def runs(self) -> Iterator[Bags]:
        """The bags in order, in runs that are small enough to copy, or else one at a time."""
        cuts = np.flatnonzero(np.diff(self.offsets[1:] * self.n_features // _AT_ONCE)) + 1
        return (self[start:stop] for start, stop in pairwise([0, *cuts, len(self)])) if len(cuts) else iter([self])

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def n_features(self) -> int:
        return self._table.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the points: float64 or float32. Weights, means and variances are always float64."""
        return self._table.dtype

    @property
    def nbytes(self) -> int:
        """The memory that the points and weights take once they are gathered."""
        per_point = 8 * (not self.unweighted) + (self.n_features * self.dtype.itemsize if self.codes is None else 8)
        return int(self.offsets[-1]) * per_point + (0 if self.codes is None else self._table.nbytes)

    @property
    def unweighted(self) -> bool:
        """Whether the bags came without weights. Their `weights` then take no memory until they are asked for."""
        return self._weights is None

    @cached_property
    def table(self) -> Points:
        """A row for each stacked point or, for histograms, for each bin."""
        return self._table if self._starts is None else frozen(np.concatenate(list(self)))

    @cached_property
    def weights(self) -> FloatArray:
        """Each point's share of its bag, of shape (total_points,)."""
        if self._weights is None:
            return frozen((1 / self.sizes).repeat(self.sizes))
        return self._weights if self._starts is None else frozen(self._weights[rows_of(self._starts, self.offsets)])

    @property
    def support(self) -> FloatArray | None:
        """The points that histograms share, of shape (n_bins, n_features); None for other bags."""
        return None if self.codes is None else self._table

    @property
    def points(self) -> Points:
        """All points, of shape (total_points, n_features). Histograms gather them anew on each use."""
        return self.table if self.codes is None else frozen(self._table.take(self.codes, axis=0))

    @cached_property
    def sizes(self) -> IntArray:
        return frozen(self.offsets[1:] - self.offsets[:-1])

    @cached_property
    def means(self) -> FloatArray:
        """Each bag's weighted mean, of shape (n_bags, n_features)."""
        return self._averages(None) if self.codes is None else frozen(self.shares() @ self._table)

    @cached_property
    def variances(self) -> FloatArray:
        """Each bag's weighted variance per feature, of shape (n_bags, n_features)."""
        if self.codes is None:
            return self._averages(self.means)
        centre = self._table.mean(axis=0)
        return frozen(np.maximum(self.shares() @ (self._table - centre) ** 2 - (self.means - centre) ** 2, 0))

    def _averages(self, means: FloatArray | None) -> FloatArray:
        from wdmm_cli.averages import averages  # Numba is slow to import, and reading a dataset does without it

        return averages(self._table, self._weights, self._firsts, self.sizes, means)

    @cached_property
    def digests(self) -> NDArray[np.bytes_]:
        """A 16-byte hash of each bag's points, weights and edges."""
        start = hashlib.sha256(f"{self.n_features}{'' if self.dtype == stacking.DOUBLE else self.dtype}".encode())
        if self.codes is not None:
            start.update(self._table.data)
        digests, content = np.empty(len(self), "S16"), self._table if self.codes is None else self.codes
        for index, (first, size) in enumerate(zip(self._firsts.tolist(), self.sizes.tolist(), strict=True)):
            digest, span = start.copy(), slice(first, first + size)
            digest.update(content[span].data)
            digest.update(np.float64(1 / size).tobytes() * size if self._weights is None else self._weights[span].data)
            digest.update(self.edges.of_bag(index).tobytes() if self.edges else b"")
            digests[index] = digest.digest()[:16]
        return frozen(digests)

    def weighted(self, index: int) -> tuple[Points, FloatArray]:
        """One bag's points and their weights."""
        span = self._span(index)
        points = self._table[span if self.codes is None else self.codes[span]]
        return points, frozen(np.full(len(points), 1 / len(points))) if self._weights is None else self._weights[span]

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut an array with one row per stacked point into one piece per bag."""
        return [values[start:stop] for start, stop in pairwise(self.offsets.tolist())]

    def histograms(self) -> FloatArray:
        """The weights as a dense (n_bags, n_bins) array. Only for bags with a `support`."""
        assert self.codes is not None
        dense = np.zeros((len(self), len(self._table)))
        dense.ravel()[np.repeat(len(self._table) * np.arange(len(self)), self.sizes) + self.codes] = self.weights
        return dense

    def shares(self) -> Any:
        """`histograms`, but as a SciPy sparse array where they are large and nearly all bins are empty."""
        sparse = stacking.are_sparse(n_bins := len(self._table), self.sizes)
        return stacking.sparse_rows(self.weights, self.codes, self.offsets, n_bins) if sparse else self.histograms()

    def scaled(self, scales: FloatArray) -> Bags:
        """The bags with each feature divided by its scale."""
        return self.transformed(lambda points: points / scales, self.features)

    def relocated(self, location: float) -> Bags:
        """The bags moved so that each mean is √location times what it was."""

        def moved(run: Bags) -> FloatArray:
            points = run.points - np.repeat(run.means, run.sizes, axis=0)
            if location:
                points += np.repeat(np.sqrt(location) * run.means, run.sizes, axis=0)
            return points

        if location == 1:
            return self
        return self.replaced(table=np.asarray(self._assembled(moved), self.dtype), codes=None)

    def positive(self) -> Bags:
        """The bags without their points of zero weight."""
        whole = self._weights is None or np.count_nonzero(self._weights) == len(self._weights) or self.weights.all()
        return self if whole else self.reweighted(self.weights)

    def reweighted(self, weights: FloatArray) -> Bags:
        """The bags under new stacked weights, each a share of its bag's mass, without the points that have none."""
        weights, shares = stacking.normalised(weights, self.offsets, None)
        kept = np.flatnonzero(weights)
        rows = kept if self._starts is None else rows_of(self._starts, self.offsets)[kept]
        chosen = self._select(rows, kept.searchsorted(self.offsets), shares * self.masses)
        return chosen.replaced(
            weights=weights[kept], edges=self.edges.among(kept, self.offsets) if self.edges else None
        )


def as_bags(bags: Any, features: Sequence[str] | None = None) -> Bags:
    """The one coercion at each public entry. Bags whose features have names are put in the order of `features`."""
    made = bags if isinstance(bags, Bags) else Bags(bags)
    if features is None or made.features is None or made.features == tuple(features):
        return made
    if made.edges:
        from wdmm_cli.graphs import with_labels_of

        made = with_labels_of(made, features)
    if (places := {name: place for place, name in enumerate(made.features or ())}).keys() == set(features):
        order = [places[name] for name in features]
        return made.transformed(lambda points: points.take(order, axis=1), tuple(features))
    if numbered(len(features)) in (tuple(features), made.features):
        return made
    raise InputError(f"These bags have the columns {list(places)}. Give every bag {list(features)}.")


def numbered(count: int) -> tuple[str, ...]:
    """What features with no names are called."""
    return tuple(str(index + 1) for index in range(count))
