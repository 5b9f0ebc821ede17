from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from wdmm_cli import InputError, SMMClassifier, load_model, read_dataset, save_model

RELEASED = Path(__file__).parents[1] / "released"


def cohort(path, seed, count=30, **changes):
    rng, owners = np.random.default_rng(seed), np.repeat(np.arange(count), 100)
    shifts = rng.normal(np.arange(count) % 2, 0.5)
    table = pd.DataFrame({"bag": [f"s{owner}" for owner in owners], "a": rng.normal(shifts[owners])})
    table["b"], table["dx"] = rng.normal(size=len(owners)), np.where(owners % 2, "sick", "well")
    table["days"], table["died"] = np.exp(5 - shifts)[owners].round(1), (np.arange(count) % 3 > 0).astype(int)[owners]
    table.assign(**changes).to_csv(path, index=False)
    return table


def fit(wdmm, *options):
    cohort("old.csv", 0)
    wdmm(
        "fit", "old.csv", "--features", "a,b", "--group", "none", *options, "--method", "sw-krr", "--out", "model.wdmm"
    )


def test_labelled_bags_are_scored_as_the_file_says(wdmm):
    fit(wdmm, "--label", "dx")
    cohort("new.csv", 1)
    printed, table = wdmm("predict", "model.wdmm", "new.csv", "--out", "p.csv").stdout, pd.read_csv("p.csv")
    assert f"accuracy of {100 * (table['label'] == table['prediction']).mean():.1f}%" in printed
    assert f"AUC of {roc_auc_score(table['label'] == 'sick', table['p_sick']):.3f}" in printed
    assert "flatters" not in printed and table["unusual"].mean() <= 0.05
    assert "trained on at least 30" in wdmm("predict", "model.wdmm", "old.csv", "--out", "p.csv").stdout
    cohort("new.csv", 1).drop(columns="dx").to_csv("new.csv", index=False)
    assert "accuracy" not in wdmm("predict", "model.wdmm", "new.csv", "--out", "p.csv").stdout
    assert "label" not in pd.read_csv("p.csv")


@pytest.mark.parametrize(("options", "words"), [([], "an RMSE of"), (["--event", "died"], "a C-index of")])
def test_numbers_and_times_are_scored(wdmm, options, words):
    fit(wdmm, "--label", "days", *options)
    cohort("new.csv", 1)
    assert words in wdmm("predict", "model.wdmm", "new.csv", "--out", "p.csv").stdout
    assert ("risk" in pd.read_csv("p.csv")) == bool(options)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (lambda table: table["dx"].replace("well", "other"), "cannot be scored on other.\nOn 15 labelled bags"),
        ("neither", "cannot be scored on neither"),
        ("sick", "On 30 labelled bags"),
    ],
)
def test_only_known_classes_are_scored(wdmm, labels, words):
    fit(wdmm, "--label", "dx")
    cohort("new.csv", 1, dx=labels)
    assert words in wdmm("predict", "model.wdmm", "new.csv", "--out", "p.csv").stdout


@pytest.mark.parametrize("options", [["--label", "dx"], ["--label", "days"], ["--label", "days", "--event", "died"]])
def test_one_labelled_bag_is_predicted(wdmm, options):
    fit(wdmm, *options)
    cohort("new.csv", 1, count=1)
    assert "nan" not in wdmm("predict", "model.wdmm", "new.csv", "--out", "p.csv").stdout


def test_a_model_from_python_is_scored_on_numbered_classes(wdmm):
    table = cohort("new.csv", 1, dx=lambda table: (table["dx"] == "sick").astype(int))
    frames = [bag[["a", "b"]] for _, bag in table.groupby("bag", sort=False)]
    save_model(SMMClassifier("mean").fit(frames, np.arange(30) % 2), "model.wdmm")
    printed = wdmm("predict", "model.wdmm", "new.csv", "--label", "dx", "--out", "p.csv").stdout
    assert f"accuracy of {100 * pd.read_csv('p.csv').eval('label == prediction').mean():.1f}%" in printed


def test_an_unusual_bag_is_named(wdmm):
    fit(wdmm, "--label", "dx")
    cohort("new.csv", 1, b=lambda table: table["b"] * np.where(table["bag"] == "s7", 1000, 1))
    assert "s7 (unlike any training bag in b" in wdmm("predict", "model.wdmm", "new.csv", "--out", "p.csv").stderr
    assert pd.read_csv("p.csv").query("unusual")["bag"].tolist() == ["s7"]


def test_covariates_with_gaps_are_checked_too(wdmm):
    table = cohort("old.csv", 0)
    number = table["bag"].str[1:].astype(int)
    table = table.assign(age=(40.0 + number).where(number != 3), sex=np.where(number % 3, "F", "M"))
    table.to_csv("old.csv", index=False)
    options = ["--label", "dx", "--features", "a,b", "--group", "none", "--covariates", "age,sex"]
    wdmm("fit", "old.csv", *options, "--method", "mean-baseline", "--out", "model.wdmm")
    table.loc[number == 5, "age"] *= 12
    table.loc[number == 7, "sex"], table.loc[number == 8, "sex"] = "female", None
    table.to_csv("new.csv", index=False)
    wdmm("predict", "model.wdmm", "new.csv", "--out", "p.csv")
    reasons = pd.read_csv("p.csv", index_col="bag").query("unusual")["reason"]
    assert list(reasons.index) == ["s5", "s7"] and "age" in reasons["s5"] and 'sex "female"' in reasons["s7"]


def test_too_few_counts_of_categories_are_flagged(wdmm):
    counts = pd.DataFrame(np.random.default_rng(0).multinomial(2000, [0.5, 0.3, 0.2], 20), columns=["T", "B", "NK"])
    counts.assign(label=np.arange(20) % 2).to_csv("old.csv", index_label="bag")
    wdmm("fit", "old.csv", "--histograms", "--method", "mean-baseline", "--out", "model.wdmm")
    Path("new.csv").write_text("bag,T,B,NK\nfew,10,6,4\nmany,1000,600,400\nshares,0.5,0.3,0.2\n")
    warned = wdmm("predict", "model.wdmm", "new.csv", "--out", "p.csv").stderr
    assert pd.read_csv("p.csv", dtype=str)["unusual"].tolist() == ["true", "false", "false"]
    assert "1 unusual bag: few (20 points, where training bags had 2,000" in warned
    assert "1 unusual bag: few" in wdmm("explain", "model.wdmm", "new.csv", "--out", "e.csv").stderr


def test_no_model_is_fitted_to_a_wholly_confounded_label(wdmm):
    cohort("old.csv", 0, site=lambda table: table["dx"].str[0])
    options = ["--label", "dx", "--features", "a,b", "--group", "none", "--batch", "site"]
    assert "wholly confounded" in wdmm("fit", "old.csv", *options, "--out", "model.wdmm", fails=True).output
    dataset = read_dataset("old.csv", label="dx", features=["a", "b"], group="none", batch="site")
    with pytest.raises(InputError, match="wholly confounded"):
        SMMClassifier().fit(dataset, dataset.labels)


def test_a_released_model_flags_other_units():
    model, bags = load_model(next(RELEASED.glob("*.wdmm"))), read_dataset(RELEASED / "dataset-1.npz").bags
    assert not any(model.unusual(bags)) and all(model.unusual([1000 * bag for bag in bags]))


@pytest.mark.parametrize("options", [["--label", "dx"], ["--label", "days"], ["--label", "days", "--event", "died"]])
def test_the_bags_that_have_a_label_are_scored(wdmm, options):
    fit(wdmm, *options)
    table = cohort("new.csv", 1)
    table[1000:].to_csv("some.csv", index=False)
    table.loc[:999, options[-1]] = None
    table.to_csv("new.csv", index=False)
    score = wdmm("predict", "model.wdmm", "some.csv", "--out", "p.csv").stdout.splitlines()[-1]
    for given in ([], options):
        printed = wdmm("predict", "model.wdmm", "new.csv", *given, "--out", "p.csv").stdout
        assert score.startswith("On 20 labelled bags") and score in printed and "3 classes" not in printed
        truth = pd.read_csv("p.csv").filter(["label", "event"])
        assert truth[:10].isna().all(axis=None) and truth[10:].notna().all(axis=None) and len(truth) == 30


@pytest.mark.parametrize("noise", [False, True])
def test_probabilities_that_only_order_the_bags_are_said_to(wdmm, noise):
    cohort("old.csv", 0, **({"dx": np.repeat(np.arange(30) // 15, 100)} if noise else {}))
    options = "--features a,b --group none --label dx --method mean-baseline --out model.wdmm"
    assert "compares bags by their averages" in wdmm("fit", "old.csv", *options.split()).stdout
    said = wdmm("predict", "model.wdmm", "old.csv", "--out", "p.csv").stderr
    assert said.count("only put the bags in order") == noise == (np.ptp(pd.read_csv("p.csv").iloc[:, 2]) < 1e-3)
