"""What a generated dataset records of its making."""

from __future__ import annotations

from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

Seed = int | np.random.SeedSequence

_version = cache(version)


def provenance(generator: str, seed: Seed | None, **settings: Any) -> dict[str, Any]:
    """Enough to make the same dataset again, as JSON."""
    return {"generator": generator, "settings": settings, "seed": _plain(seed), "wdmm": _version("wdmm")}


def _plain(seed: Seed | None) -> Any:
    if isinstance(seed, np.random.SeedSequence):
        return {"entropy": np.asarray(seed.entropy).tolist(), "spawn_key": [int(key) for key in seed.spawn_key]}
    return None if seed is None else int(seed)
