"""Learn from distributions: distances between bags of points, and models built on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wdmm_cli.bags import Bags as Bags
    from wdmm_cli.datasets.readers.read import read_dataset as read_dataset
    from wdmm_cli.errors import InputError as InputError
    from wdmm_cli.learners.estimators import AutoClassifier as AutoClassifier
    from wdmm_cli.learners.estimators import AutoRegressor as AutoRegressor
    from wdmm_cli.learners.estimators import DistributionRidge as DistributionRidge
    from wdmm_cli.learners.estimators import SMMClassifier as SMMClassifier
    from wdmm_cli.learners.estimators import WDMMClassifier as WDMMClassifier
    from wdmm_cli.learners.explanation import feature_importances as feature_importances
    from wdmm_cli.learners.explanation import point_scores as point_scores
    from wdmm_cli.learners.model_file import load_model as load_model
    from wdmm_cli.learners.model_file import save_model as save_model
    from wdmm_cli.learners.transformer import TemplateEmbedding as TemplateEmbedding
    from wdmm_cli.metrics.base import Metric as Metric
    from wdmm_cli.pairwise.distances import pairwise_distances as pairwise_distances

# Names load on first use, so that the command line starts without NumPy, Numba or scikit-learn.
_HOMES = {
    "Bags": "bags",
    "InputError": "errors",
    "AutoClassifier": "learners.estimators",
    "AutoRegressor": "learners.estimators",
    "DistributionRidge": "learners.estimators",
    "SMMClassifier": "learners.estimators",
    "TemplateEmbedding": "learners.transformer",
    "WDMMClassifier": "learners.estimators",
    "feature_importances": "learners.explanation",
    "point_scores": "learners.explanation",
    "load_model": "learners.model_file",
    "save_model": "learners.model_file",
    "Metric": "metrics.base",
    "pairwise_distances": "pairwise.distances",
    "read_dataset": "datasets.readers.read",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
