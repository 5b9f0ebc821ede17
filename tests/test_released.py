"""Files as each released format version wrote them. They must open, whole, for ever: never regenerate them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("model", sorted(RELEASED.glob("*.wdmm")), ids=lambda path: path.stem)
def test_a_released_model_predicts_a_released_dataset_as_it_did(wdmm, model):
    wdmm("predict", model, RELEASED / "dataset-1.npz", "--out", "predictions.csv")
    pd.testing.assert_frame_equal(pd.read_csv("predictions.csv"), pd.read_csv(model.with_suffix(".csv")), atol=1e-4)


def test_a_released_run_is_still_drawn(wdmm):
    shutil.copytree(RELEASED / "run-1", "results/runs/old")
    wdmm("plot")
    assert len(list(Path("figures/runs/old").glob("*.png"))) == 5
