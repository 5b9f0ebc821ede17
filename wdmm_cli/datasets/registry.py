"""The generators by name. A generator's settings are its function's parameters; its module loads on first use."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wdmm_cli.datasets.dataset import Dataset

# The module, its function, and any leading arguments.
GENERATORS = {
    "toy-mean": ("toys", "make_toy", "toy-mean"),
    "toy-cov": ("toys", "make_toy", "toy-cov"),
    "toy-mod": ("toys", "make_toy", "toy-mod"),
    "modes": ("modes", "make_modes"),
    "digits": ("digits", "make_digits"),
    "mnist": ("idx", "make_mnist"),
    "scenes": ("scenes", "make_scenes"),
}

# For the generators that read a folder: what it holds, and where that is published.
IMAGE_SOURCES = {
    "mnist": (
        "a folder of IDX files. MNIST is published at http://yann.lecun.com/exdb/mnist/ "
        "and Fashion-MNIST at https://github.com/zalandoresearch/fashion-mnist"
    ),
    "scenes": (
        "a folder with one folder of photographs per class. 15-Scenes is published at "
        "http://www-cvr.ai.uiuc.edu/ponce_grp/data/ with a copy at "
        "https://figshare.com/articles/dataset/15-Scene_Image_Dataset/7007177"
    ),
}


def generator_function(name: str) -> Callable[..., Dataset]:
    module, function, *arguments = GENERATORS[name]
    return partial(getattr(import_module(f"wdmm_cli.datasets.{module}"), function), *arguments)
