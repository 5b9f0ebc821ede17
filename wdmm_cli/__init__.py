"""Learn from distributions: distances between bags of points, and models built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wdmm_cli.bags import Bags as Bags
    from wdmm_cli.datasets.readers.read import read_dataset as read_dataset
    from wdmm_cli.errors import InputError as InputError
    from wdmm_cli.metrics.base import Metric as Metric
    from wdmm_cli.pairwise.distances import pairwise_distances as pairwise_distances

# Names load on first use, so that the command line starts without NumPy, Numba or scikit-learn.
_HOMES = {
    "Bags": "bags",
    "InputError": "errors",
    "Metric": "metrics.base",
    "pairwise_distances": "pairwise.distances",
    "read_dataset": "datasets.readers.read",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
