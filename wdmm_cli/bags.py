"""Bags: an immutable collection of weighted point sets."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wdmm_cli.errors import InputError

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
Names = Sequence[str] | NDArray[np.str_] | None

LARGEST_COORDINATE = 1e100  # squared distances and their sums must stay finite
_AT_ONCE = 2**22  # coordinates
_DOUBLE = np.dtype(np.float64)


class Bags:
    """Bags of weighted points, stacked end to end.

    Parameters
    ----------
    bags : sequence of arrays of shape (n_points, n_features), or one 3-D array
        A 1-D array is a bag of points on a line.
    weights : sequence of arrays of shape (n_points,), optional
        Non-negative masses, such as counts. Each bag's are scaled to sum to one.

    Attributes
    ----------
    offsets : array of shape (n_bags + 1,)
        Bag ``i`` is rows ``offsets[i]:offsets[i + 1]`` of `points` and `weights`.
    weights : array of shape (total_points,)
    support : array of shape (n_bins, n_features) or None
        The points that histograms share; `codes` gives each stacked point's row in it.

    Notes
    -----
    The arrays are C-contiguous and read-only, so a kernel that takes them compiles once.
    """

    offsets: IntArray
    weights: FloatArray
    codes: IntArray | None
    _table: FloatArray

    def __init__(self, bags: Any, weights: Any = None) -> None:
        if isinstance(bags, Bags):
            bags, weights = list(bags), bags.split(bags.weights) if weights is None else weights
        points, sizes = _stack_points(_in_order(bags, column_names(bags)))
        stacked = None if weights is None else _stack_weights(weights, sizes)
        self.__dict__.update(Bags.from_stacked(points, sizes, stacked).__dict__)

    @classmethod
    def from_stacked(
        cls, points: ArrayLike, sizes: ArrayLike, weights: ArrayLike | None = None, names: Names = None
    ) -> Bags:
        """Bags from points already stacked in order, which are not copied. Errors use `names` for the bags."""
        table, offsets = np.ascontiguousarray(points, dtype=np.float64), _offsets(sizes, names)
        _check_points(table, offsets, names)
        return cls._of(table, offsets, _normalised(weights, offsets, names))

    @classmethod
    def from_histograms(cls, support: ArrayLike, counts: ArrayLike, names: Names = None) -> Bags:
        """Bags that weight one shared `support` (n_bins, n_features) by `counts` (n_bags, n_bins)."""
        table, counts = _numbers(support, "the support").copy(), _numbers(counts, "the counts")
        table = table[:, None] if table.ndim == 1 else table
        if table.ndim != 2 or counts.ndim != 2 or counts.shape[1] != len(table):
            raise InputError(f"counts of shape {counts.shape} need one column per row of the support {table.shape}.")
        _check_points(table, np.array([0, len(table)]), ["support"])
        cells, starts = np.flatnonzero(counts != 0), len(table) * np.arange(len(counts) + 1)
        sizes = np.diff(cells.searchsorted(starts))
        offsets, codes = _offsets(sizes, names), cells - np.repeat(starts[:-1], sizes)
        return cls._of(table, offsets, _normalised(counts.take(cells), offsets, names), codes)

    @classmethod
    def _of(cls, table: FloatArray, offsets: IntArray, weights: FloatArray, codes: IntArray | None = None) -> Bags:
        bags = cls.__new__(cls)
        bags._table, bags.offsets, bags.weights = _frozen(table), _frozen(offsets), _frozen(weights)
        bags.codes = None if codes is None else _frozen(codes.astype(np.int64, copy=False))
        return bags

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays that `from_arrays` rebuilds these bags from, bit for bit."""
        arrays: dict[str, NDArray[Any]] = {"table": self._table, "offsets": self.offsets, "weights": self.weights}
        return arrays if self.codes is None else arrays | {"codes": self.codes}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> Bags:
        """The inverse of `to_arrays`. Compiled code trusts these arrays, so their shapes are checked."""
        table, weights = np.asarray(arrays["table"], np.float64), np.asarray(arrays["weights"], np.float64)
        offsets, codes = _offsets(np.diff(arrays["offsets"]), None), arrays.get("codes")
        rows = table if codes is None else codes
        fits = table.ndim == 2 and weights.shape == (len(rows),) == (offsets[-1],)
        if not fits or (codes is not None and not 0 <= codes.min() <= codes.max() < len(table)):
            raise InputError("the stored points, weights and offsets do not fit together.")
        return cls._of(table, offsets, weights, codes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Bags._of, (self._table, self.offsets, self.weights, self.codes)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        sizes = f"{self.sizes.min()} to {self.sizes.max()}" if len(self) else "no"
        return f"Bags({len(self)} bags of {sizes} points, {self.n_features} features)"

    def __iter__(self) -> Iterator[FloatArray]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> FloatArray: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | NDArray[Any] | tuple[Any, ...]) -> Bags: ...
    def __getitem__(self, index: Any) -> FloatArray | Bags:
        """One bag's points for an integer; a collection for a slice, mask or index array."""
        if isinstance(index, tuple):  # scikit-learn's splitters write X[indices, ...]
            index = index[0]
        if isinstance(index, int | np.integer):
            position = range(len(self))[index]
            span = slice(self.offsets[position], self.offsets[position + 1])
            return self._table[span if self.codes is None else self.codes[span]]
        chosen = np.arange(len(self))[index]
        sizes = self.sizes[chosen]
        offsets = np.concatenate(([0], np.cumsum(sizes)))
        if len(chosen) and (np.diff(chosen) == 1).all():  # a run of bags shares memory
            rows: Any = slice(self.offsets[chosen[0]], self.offsets[chosen[-1] + 1])
        else:
            rows = np.repeat(self.offsets[chosen] - offsets[:-1], sizes) + np.arange(offsets[-1])
        subset = self._select(rows, offsets, self.weights[rows])
        for name in self.__dict__.keys() & {"digests", "means", "variances"}:
            subset.__dict__[name] = _frozen(self.__dict__[name][chosen])
        return subset

    def _select(self, rows: Any, offsets: IntArray, weights: FloatArray) -> Bags:
        if self.codes is None:
            return Bags._of(self._table[rows], offsets, weights)
        return Bags._of(self._table, offsets, weights, self.codes[rows])

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def n_features(self) -> int:
        return self._table.shape[1]

    @property
    def support(self) -> FloatArray | None:
        return None if self.codes is None else self._table

    @property
    def points(self) -> FloatArray:
        """All points, of shape (total_points, n_features). Histograms gather them anew on each use."""
        return self._table if self.codes is None else _frozen(self._table[self.codes])

    @cached_property
    def sizes(self) -> IntArray:
        return _frozen(np.diff(self.offsets))

    @cached_property
    def means(self) -> FloatArray:
        """Each bag's weighted mean, of shape (n_bags, n_features)."""
        return _frozen(self.average(self._table))

    @cached_property
    def variances(self) -> FloatArray:
        """Each bag's weighted variance per feature, of shape (n_bags, n_features)."""
        if self.codes is not None:
            centre = self._table.mean(axis=0)
            return _frozen(np.maximum(self.average((self._table - centre) ** 2) - (self.means - centre) ** 2, 0))
        if self._table.size > _AT_ONCE and len(self) > 1:  # by halves, so that no copy of all the points is made
            half = len(self) // 2
            return _frozen(np.vstack((self[:half].variances, self[half:].variances)))
        centred = self.points - np.repeat(self.means, self.sizes, axis=0)
        return _frozen(self.average(np.square(centred, out=centred)))

    @cached_property
    def digests(self) -> NDArray[np.bytes_]:
        """A 16-byte hash of each bag's points and weights."""
        start = hashlib.sha256(str(self.n_features).encode())
        if self.codes is not None:
            start.update(self._table.data)
        digests = np.empty(len(self), "S16")
        content = self._table if self.codes is None else self.codes
        for index, (rows, weights) in enumerate(zip(self.split(content), self.split(self.weights), strict=True)):
            digest = start.copy()
            digest.update(rows.data)
            digest.update(weights.data)
            digests[index] = digest.digest()[:16]
        return _frozen(digests)

    def split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Cut an array with one row per stacked point into one piece per bag."""
        bounds = self.offsets.tolist()
        return [values[bounds[index] : bounds[index + 1]] for index in range(len(self))]

    def average(self, values: FloatArray) -> FloatArray:
        """Each bag's weighted mean of `values`, which has a row per stacked point, or per bin for histograms."""
        if self.codes is not None:
            return self.histograms() @ values
        from scipy.sparse import csr_array

        return csr_array((self.weights, np.arange(len(values)), self.offsets), (len(self), len(values))) @ values

    def histograms(self) -> FloatArray:
        """The weights as a dense (n_bags, n_bins) array. Only for bags with a `support`."""
        assert self.codes is not None
        dense = np.zeros((len(self), len(self._table)))
        dense.ravel()[np.repeat(len(self._table) * np.arange(len(self)), self.sizes) + self.codes] = self.weights
        return dense

    def scaled(self, scales: FloatArray) -> Bags:
        """The bags with each feature divided by its scale."""
        return Bags._of(self._table / scales, self.offsets, self.weights, self.codes)

    def relocated(self, location: float) -> Bags:
        """The bags moved so that each mean is √location times what it was."""
        if location == 1:
            return self
        points = self.points - np.repeat(self.means, self.sizes, axis=0)
        if location:
            points += np.repeat(np.sqrt(location) * self.means, self.sizes, axis=0)
        return Bags._of(points, self.offsets, self.weights)

    def positive(self) -> Bags:
        """The bags without their points of zero weight."""
        return self if self.weights.all() else self.reweighted(self.weights)

    def reweighted(self, weights: FloatArray) -> Bags:
        """The bags under new stacked weights, without the points whose weight is zero."""
        weights = _normalised(weights, self.offsets, None)
        keep = weights > 0
        return self._select(keep, np.concatenate(([0], np.cumsum(keep)))[self.offsets], weights[keep])


def as_bags(bags: Any, columns: Sequence[str] | None = None) -> Bags:
    """The one coercion at each public entry. Bags that are data frames are put in the order of `columns`."""
    return bags if isinstance(bags, Bags) else Bags(_in_order(bags, columns))


def column_names(bags: Any) -> tuple[str, ...] | None:
    """The first bag's columns, if the bags are data frames with names."""
    first = next(iter(bags), None) if isinstance(bags, list | tuple) or hasattr(bags, "iloc") else None
    names = tuple(getattr(first, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _in_order(bags: Any, columns: Sequence[str] | None) -> Any:
    if columns is None or column_names(bags) is None:
        return bags
    for index, bag in enumerate(bags):
        if set(getattr(bag, "columns", columns)) != set(columns):
            raise InputError(f"bag {index} has the columns {list(bag.columns)}. Give every bag {list(columns)}.")
    return [bag[list(columns)] if hasattr(bag, "columns") else bag for bag in bags]


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _name(index: Any, names: Names) -> str:
    return f"bag {index}" if names is None else f'bag "{names[index]}"'


def _owner(row: Any, offsets: IntArray, names: Names) -> str:
    return _name(np.searchsorted(offsets, row, side="right") - 1, names)


def _numbers(values: Any, what: str) -> FloatArray:
    if type(values) is np.ndarray and values.dtype == _DOUBLE:
        return values
    try:
        if np.iscomplexobj(values):
            raise TypeError("it is complex")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} is not an array of real numbers ({error}). Give one row per point.") from error


def _stack_points(bags: Any) -> tuple[FloatArray, IntArray]:
    if isinstance(bags, np.ndarray) and bags.ndim == 3:
        count, size, n_features = bags.shape
        return _numbers(bags, "X").reshape(count * size, n_features).copy(), np.full(count, size)
    if not hasattr(bags, "__iter__") or isinstance(bags, str | dict) or getattr(bags, "ndim", 1) != 1:
        raise InputError("Bags must be a list of (points, features) arrays or one 3-D array. For one bag, write [bag].")
    arrays = [_numbers(bag, f"bag {index}") for index, bag in enumerate(bags)]
    arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
    sizes = np.array([len(array) if array.ndim else 1 for array in arrays], np.int64)
    _offsets(sizes, None)
    for index, array in enumerate(arrays):
        if array.ndim != 2:
            raise InputError(f"bag {index} has shape {array.shape}. Give each bag as a (points, features) array.")
        if array.shape[1] != arrays[0].shape[1]:
            raise InputError(
                f"bag {index} has {array.shape[1]} features, but bag 0 has {arrays[0].shape[1]}. "
                "Give every bag the same columns."
            )
    return np.concatenate(arrays), sizes


def _stack_weights(weights: Any, sizes: IntArray) -> FloatArray:
    if len(weights) != len(sizes):
        raise InputError(f"There are {len(sizes)} bags but {len(weights)} arrays of weights. Give one per bag.")
    arrays = [
        np.ones(size) if given is None else _numbers(given, f"the weights of bag {index}")
        for index, (given, size) in enumerate(zip(weights, sizes, strict=True))
    ]
    for index, array in enumerate(arrays):
        if array.shape != (sizes[index],):
            raise InputError(f"bag {index} has {sizes[index]} points but {array.size} weights. Give one per point.")
    return np.concatenate(arrays)


def _offsets(sizes: ArrayLike, names: Names) -> IntArray:
    sizes = np.asarray(sizes, dtype=np.int64)
    if not len(sizes):
        raise InputError("There are no bags. Give at least one.")
    if sizes.min() <= 0:
        raise InputError(f"{_name(sizes.argmin(), names)} is empty. Give it a point with some weight, or remove it.")
    return np.concatenate(([0], np.cumsum(sizes)))


def _check_points(table: FloatArray, offsets: IntArray, names: Names) -> None:
    if table.ndim != 2 or len(table) != offsets[-1] or not table.shape[1]:
        raise InputError(f"Points of shape {table.shape} do not make bags of {offsets[-1]} points with features.")
    if not -LARGEST_COORDINATE <= table.min() <= table.max() <= LARGEST_COORDINATE:
        row, column = np.argwhere(~(np.abs(table) <= LARGEST_COORDINATE))[0]
        raise InputError(
            f"{_owner(row, offsets, names)} holds {table[row, column]} in feature {column}. "
            f"Remove that point, or replace the value by a finite number under {LARGEST_COORDINATE:g}."
        )


def _normalised(weights: ArrayLike | None, offsets: IntArray, names: Names) -> FloatArray:
    sizes = np.diff(offsets)
    if weights is None:
        return np.repeat(1 / sizes, sizes)
    weights = np.asarray(weights, dtype=np.float64)
    if weights.shape != (offsets[-1],):
        raise InputError(f"There are {offsets[-1]} points but {weights.size} weights. Give one per point.")
    if not 0 <= weights.min(initial=0) <= weights.max(initial=0) < np.inf:
        bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
        raise InputError(f"{_owner(bad[0], offsets, names)} has the weight {weights[bad[0]]}. Use finite weights ≥ 0.")
    largest = np.maximum.reduceat(weights, offsets[:-1])
    if not largest.all():
        raise InputError(f"{_name(largest.argmin(), names)} has only zero weights. Give it some mass, or remove it.")
    # Dividing by the largest first cannot overflow, and turns equal weights into exactly 1 / size.
    weights = weights / np.repeat(largest, sizes)
    return weights / np.repeat(np.add.reduceat(weights, offsets[:-1]), sizes)
