"""Entropic transport between centred bags, a block of pairs at a time."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from wdmm_cli.bags import Bags, FloatArray, IntArray
from wdmm_cli.compiled import REORDER, kernel
from wdmm_cli.metrics.solvers.entropic_newton import solve


class Settings(NamedTuple):
    reg: float
    tol: float
    objective: bool  # whether values include the entropy term


class Stack(NamedTuple):
    points: FloatArray
    weights: FloatArray
    offsets: IntArray


class Centred:
    def __init__(self, bags: Bags) -> None:
        self.bags = bags

    @cached_property
    def stack(self) -> Stack:
        bags = self.bags.relocated(0)
        return Stack(bags.points, bags.weights, bags.offsets)


def mean_gaps(rows: Centred, cols: Centred) -> FloatArray:
    return _costs(rows.bags.means, cols.bags.means)


def solve_block(rows: Centred, cols: Centred, settings: Settings) -> FloatArray:
    values = np.full((len(rows.bags), len(cols.bags)), np.nan)
    if rows is cols:
        values[np.tril_indices(len(values), -1)] = 0
    left = np.nonzero(np.isnan(values))
    values[left] = solve_pairs(rows, cols, np.column_stack(left), settings)
    return values


def solve_pairs(rows: Centred, cols: Centred, pairs: IntArray, settings: Settings) -> FloatArray:
    return _solve_pairs(rows.stack, cols.stack, np.ascontiguousarray(pairs), *settings)


@kernel(fastmath=REORDER)
def _costs(x: FloatArray, y: FloatArray) -> FloatArray:
    cost = np.empty((len(x), len(y)))
    for i in range(len(x)):
        for j in range(len(y)):
            total = 0.0
            for k in range(x.shape[1]):
                total += (x[i, k] - y[j, k]) ** 2
            cost[i, j] = total
    return cost


@kernel()
def _solve_pairs(rows: Stack, cols: Stack, pairs: IntArray, reg: float, tol: float, objective: bool) -> FloatArray:
    values = np.empty(len(pairs))
    for pair in range(len(pairs)):
        row = slice(rows.offsets[pairs[pair, 0]], rows.offsets[pairs[pair, 0] + 1])
        col = slice(cols.offsets[pairs[pair, 1]], cols.offsets[pairs[pair, 1] + 1])
        x, a, y, b = rows.points[row], rows.weights[row], cols.points[col], cols.weights[col]
        if len(a) < len(b):  # Newton's system is as large as the second bag
            x, a, y, b = y, b, x, a
        cost, entropy = solve(_costs(x, y), a, b, reg, tol)
        values[pair] = cost + reg * entropy if objective else cost
    return values
