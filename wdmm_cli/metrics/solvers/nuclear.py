"""The sum of a small matrix's singular values, without finding them.

Householder reflections make the matrix bidiagonal. Then Σσ = (2/π) ∫ Σ σ² / (σ² + t²) dt, whose integrand is the
logarithmic derivative of a tridiagonal determinant: a short recurrence, run for all nodes of a trapezoid rule in log t
at once. Unlike the eigenvalues of MᵀM, this keeps its accuracy when M is singular, and there is no iteration to fail.
"""

from __future__ import annotations

import numpy as np

from wdmm_cli.bags import FloatArray, IntArray
from wdmm_cli.compiled import REORDER, kernel
from wdmm_cli.metrics.solvers.simd.lanes import DOUBLES, load, scratch, spread, store, total

_STEP = 0.28  # in log t: the rule's error is 4·exp(-π² / step) = 2e-15
_NODES = np.exp(11 - _STEP * np.arange(168))  # for a matrix of unit norm; below the last lies 3e-16 for each σ
_INVERSE_SQUARES = _NODES**-2
_CLASH = 32  # rows a multiple of this many entries apart would crowd a column into a few sets of the cache
_TAIL = 1 / (_NODES[0] * np.expm1(_STEP))  # the nodes above the first, where the integrand is 1 / t²


def nuclear_norms(products: FloatArray, row_offsets: IntArray, col_offsets: IntArray, *, upper: bool) -> FloatArray:
    """The norm of each block (i, j) of `products`; with `upper`, zero unless j > i."""
    norms = np.zeros((len(row_offsets) - 1, len(col_offsets) - 1))
    side = max(np.diff(row_offsets).max(), np.diff(col_offsets).max()) + 2 * DOUBLES
    matrix, work, nodes = scratch(side * side), np.zeros((4, side)), np.zeros((3, len(_NODES)))
    _block_norms(norms, products, row_offsets, col_offsets, upper, matrix, work, nodes)
    return norms


def nuclear_seconds(rank: float) -> float:
    """The time for one square matrix."""
    return 2e-7 + 1.2e-7 * rank + 3e-9 * rank**2 + 1e-10 * rank**3


@kernel(fastmath=REORDER, _nrt=False)
def _block_norms(
    norms: FloatArray,
    products: FloatArray,
    row_offsets: IntArray,
    col_offsets: IntArray,
    upper: bool,
    matrix: FloatArray,
    work: FloatArray,
    nodes: FloatArray,
) -> None:
    for i in range(len(norms)):
        for j in range(i + 1 if upper else 0, norms.shape[1]):
            block = products[row_offsets[i] : row_offsets[i + 1], col_offsets[j] : col_offsets[j + 1]]
            block = block if block.shape[0] >= block.shape[1] else block.T
            height, width = block.shape
            stride, square = -(-width // DOUBLES) * DOUBLES, 0.0
            stride += DOUBLES * (stride % _CLASH == 0)
            for r in range(height):
                for c in range(width):
                    matrix[np.uint64(r * stride + c)] = block[r, c]
                    square += block[r, c] * block[r, c]
                for c in range(width, stride):
                    matrix[r * stride + c] = 0.0
            if square > 0:
                _bidiagonalise(matrix, height, width, stride, work, 1e-40 * square)
                norms[i, j] = np.sqrt(square) * _integral(work[0], work[1], width, 1 / square, nodes)


@kernel(fastmath={"contract"}, _nrt=False)
def _bidiagonalise(matrix: FloatArray, height: int, width: int, stride: int, work: FloatArray, tiny: float) -> None:
    """Leave the squares of the diagonal in work[0], and of what lies above it in work[1]. Rows are zero-padded."""
    left, right = work[2], work[3]
    for k in range(width):
        start, top = (k + 1) // DOUBLES * DOUBLES, k * stride
        square = 0.0
        for r in range(k, height):
            square += matrix[np.uint64(r * stride + k)] ** 2
        work[0, k] = square
        matrix[top + k], left_scale = _reflector(matrix[top + k], square, tiny)
        for c in range(start, stride, DOUBLES):
            even = odd = spread(0.0)
            for r in range(k, height - 1, 2):
                even = even + spread(matrix[np.uint64(r * stride + k)]) * load(matrix, r * stride + c)
                odd = odd + spread(matrix[np.uint64(r * stride + stride + k)]) * load(matrix, r * stride + stride + c)
            if (height - k) % 2:
                even = even + spread(matrix[(height - 1) * stride + k]) * load(matrix, (height - 1) * stride + c)
            change = (even + odd) * spread(left_scale)
            store(left, c, change)
            store(right, c, load(matrix, top + c) - spread(matrix[top + k]) * change)
        square = 0.0
        for c in range(start, stride):
            right[c] = right[c] if c > k else 0.0
            square += right[c] ** 2
        work[1, k] = square
        if k + 1 == width:
            break
        right[k + 1], right_scale = _reflector(right[k + 1], square, tiny)
        for r in range(k + 1, height):
            row = r * stride
            share, product = spread(matrix[np.uint64(row + k)]), spread(0.0)
            for c in range(start, stride, DOUBLES):
                entries = load(matrix, row + c) - share * load(left, c)
                store(matrix, row + c, entries)
                product = product + entries * load(right, c)
            share = spread(total(product) * right_scale)
            for c in range(start, stride, DOUBLES):
                store(matrix, row + c, load(matrix, row + c) - share * load(right, c))


@kernel(_nrt=False)
def _reflector(first: float, square: float, tiny: float) -> tuple[float, float]:
    """For a vector's first entry and squared length: that entry of its Householder vector v, and 2 / |v|²."""
    length = np.copysign(np.sqrt(square), first)
    return first + length, 1 / (square + first * length) if square > tiny else 0.0


@kernel(fastmath=REORDER, _nrt=False)
def _integral(diagonal: FloatArray, above: FloatArray, width: int, scale: float, nodes: FloatArray) -> float:
    # With u = 1 / t², the pivots of I + u·BᵀB are 1 + rest + u·diagonal, and `slopes` are u times d(rest) / du.
    for node in range(len(_NODES)):
        nodes[0, node] = nodes[1, node] = nodes[2, node] = 0.0
    rests, slopes, sums = nodes[0], nodes[1], nodes[2]
    for k in range(width):
        own, next_ = diagonal[k] * scale, above[k] * scale
        for node in range(len(_NODES)):
            u, base = _INVERSE_SQUARES[node], 1 + rests[node]
            inverse = 1 / (base + u * own)
            growth = (slopes[node] + u * own) * inverse
            sums[node] += growth
            rests[node] = u * next_ * inverse * base
            slopes[node] = u * next_ * inverse * (base * (1 - growth) + slopes[node])
    integral = _TAIL
    for node in range(len(_NODES)):
        integral += _NODES[node] * sums[node]
    return 2 / np.pi * _STEP * integral
