"""Bags that are not independent: columns that are linked, and columns that stop learning until they are explained."""

import pickle

import numpy as np
import pandas as pd
import pytest

from wdmm_cli import InputError, read_dataset

RNG = np.random.default_rng(0)
PERSON, VISIT = np.divmod(np.arange(36), 3)
LABEL = np.array(["u", "v"])[RNG.permutation(12) % 2][PERSON]


def cohort(label=LABEL, **columns):
    """Three points for each bag."""
    bags = pd.DataFrame({"bag": [f"b{place}" for place in range(len(label))], "label": label} | columns)
    points = bags.loc[bags.index.repeat(3)]
    return points.assign(size=RNG.normal(size=len(points)))


SLIPPED = np.where(np.arange(36) == 0, {"u": "v", "v": "u"}[LABEL[0]], LABEL)
SHARED = {
    "text": cohort(who=[f"P{person}" for person in PERSON]),
    "numbers in the order of the classes": cohort(np.sort(LABEL), who=PERSON + 100),
    "one mixed patient": cohort(SLIPPED, who=PERSON),
    "three mixed patients": cohort(np.where(np.arange(36) % 12, LABEL, np.where(LABEL == "u", "v", "u")), who=PERSON),
    "four cases": cohort(np.repeat(list("uvuv"), 3), who=np.repeat(list("ABCD"), 3)),
    "a number for each patient": cohort(RNG.normal(size=12)[PERSON], who=PERSON),
    "a noisy number": cohort(RNG.normal(size=12)[PERSON] + RNG.normal(0, 0.1, 36), who=PERSON),
    "numbers in the order of a target": cohort(np.sort(np.random.default_rng(1).normal(size=12))[PERSON], who=PERSON),
    "and of a noisy one": cohort(PERSON**1.5 + VISIT / 50, who=100 + 3 * PERSON),
    "mostly single": cohort(np.r_[LABEL, list("uv") * 30], who=np.r_[PERSON, 20:80]),
}


@pytest.mark.parametrize("frame", SHARED.values(), ids=SHARED)
def test_a_column_that_keeps_to_the_labels_stops_learning_until_it_is_explained(frame):
    with pytest.raises(InputError, match=r'--group "who".*--group none'):
        read_dataset(frame)
    assert len(set(read_dataset(frame, group="who").groups)) == frame.who.nunique()
    for cure in ({"group": "none"}, {"batch": "who"}, {"covariates": "who"}, {"ignore": "who"}):
        assert read_dataset(frame, **cure).groups is None


def test_only_commands_that_learn_stop(wdmm, tmp_path):
    SHARED["text"].to_csv(tmp_path / "cells.csv", index=False)
    assert "Facts     who" in wdmm("info", "cells.csv").stdout
    assert "--group none" in wdmm("fit", "cells.csv", "--out", "model.wdmm", fails=True).output


def test_patient_numbers_among_the_counts_of_histograms():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(30, (36, 3)), columns=list("TBN"))
    with pytest.raises(InputError, match='--group "who"'):
        read_dataset(counts.assign(label=LABEL, who=10 * PERSON), histograms=True)


def test_other_groups_do_not_hide_a_patient():
    with pytest.raises(InputError, match='--group "visit,who"'):
        read_dataset(cohort(who=PERSON, visit=VISIT), group="visit")


def test_facts_about_a_patient_are_judged_by_patients():
    frame = cohort(who=PERSON, age=RNG.integers(20, 80, 12)[PERSON], day=PERSON * 10 + VISIT // 2)
    assert set(read_dataset(frame, group="who").facts) == {"age", "day"}


def test_a_column_that_recodes_the_label_does_not_stop():
    three = np.array(list("uvw"))[PERSON % 3]
    read_dataset(cohort(three, code=PERSON % 3, coarser=np.where(three == "u", "yes", "no")))
    age = np.arange(20, 80, 5)[PERSON] + 0.5
    read_dataset(cohort(age, months=12 * age, band=np.where(age < 50, "young", "old")))
    exact = np.random.default_rng(0).uniform(20, 80, 90)
    read_dataset(cohort(exact, years=np.floor(exact), decade=exact // 10, band=[f"{age // 5}" for age in exact]))
    read_dataset(cohort(2.0**PERSON + 0.0, dilution=PERSON), task="regression")
    read_dataset(cohort(np.array([0.5, 1, 3, 7, 14, 28])[PERSON % 6], visit=PERSON % 6))


@pytest.mark.parametrize("count", [12, 30, 100])
def test_ordinary_covariates_rarely_stop(count):
    stops = 0
    for _ in range(40):
        label = RNG.permutation(count) % 2
        sex = np.where(RNG.random(count) < 0.3 + 0.4 * label, "F", "M")
        frame = cohort(label, age=RNG.normal(55 + 8 * label, 12).round(), sex=sex, stage=RNG.integers(4, size=count))
        try:
            read_dataset(frame)
        except InputError:
            stops += 1
    assert stops <= 1


def test_columns_of_groups_are_linked():
    frame = cohort(list("uvuvuv"), home=list("aabbcd"), twin=list("pqqrss"))
    assert pd.factorize(read_dataset(frame, group=["home", "twin"]).groups)[0].tolist() == [0, 0, 0, 0, 1, 1]
    assert len(set(read_dataset(cohort(group=PERSON // 2, donor=PERSON)).groups)) == 6
    assert len(set(read_dataset(cohort(group=np.arange(36), donor=PERSON)).groups)) == 12


def test_groups_that_were_not_asked_for_are_named_when_they_leave_too_few():
    crossed = cohort(group=VISIT, patient=PERSON)
    with pytest.raises(InputError, match='"group" and "patient" were taken for groups'):
        read_dataset(crossed)
    assert len(set(read_dataset(crossed, group="patient").groups)) == 12
    with pytest.raises(InputError, match='"group" was taken for groups'):
        read_dataset(cohort(group=np.array(["placebo", "drug"])[VISIT % 2]), labelled=True)


@pytest.mark.parametrize("plates", [("P1", "P2"), (7, 3)])
def test_ids_that_start_again_on_each_plate(plates):
    frame = cohort(list("uvuv") * 2, plate=np.repeat(plates, 4), well=list("ABCD") * 2).drop(columns="bag")
    with pytest.raises(InputError, match=r'"A" comes again under another "plate".*--bag "plate,well"'):
        read_dataset(frame, bag="well")
    assert read_dataset(frame, bag="plate,well").ids.tolist() == [f"{p}/{w}" for p in plates for w in "ABCD"]
    assert len(read_dataset(frame, bag="well", ignore="plate").ids) == 4
    sheet = frame[["well", "plate", "label"]].drop_duplicates()[::-1]
    for columns in (["well", "plate", "label"], ["well", "label"]):
        joined = read_dataset(frame.drop(columns="label"), bag="plate,well", labels=sheet[columns].drop_duplicates())
        assert joined.labels.tolist() == list("uvuv") * 2


def test_a_second_outcome_with_a_few_ties_does_not_stop():
    days = np.r_[RNG.permutation(3000)[:24], [3650] * 12]
    assert "relapse" in read_dataset(cohort(days + 0.5, relapse=np.where(np.arange(36) % 9, days, np.arange(36)))).facts


def test_a_few_levels_that_go_with_the_label_do_not_stop():
    rng, sick = np.random.default_rng(1), np.arange(200) % 2
    grade = np.where(np.arange(200) % 25 == 0, 1 - sick, sick) * rng.integers(1, 4, 200)
    assert "grade" in read_dataset(cohort(sick, grade=grade)).facts
    severity = grade + rng.normal(0, 0.5, 200)
    assert len(read_dataset(cohort(severity + 9 * sick, sex=np.where(sick, "F", "M"))).facts) == 1
    assert len(read_dataset(cohort(severity, grade=grade)).facts) == 1
    with pytest.raises(InputError, match='"subtype"'):
        read_dataset(cohort(sick, subtype=sick * rng.integers(1, 4, 200)))


def test_a_rounded_measurement_that_goes_with_the_label_does_not_stop():
    sick = np.arange(200) % 2
    sugar = np.random.default_rng(1).normal(5.2 + 2.5 * sick, 0.4 + 0.4 * sick).round(1)
    assert "sugar" in read_dataset(cohort(sick, sugar=sugar)).facts
    with pytest.raises(InputError, match='"who"'):
        read_dataset(cohort(np.sort(LABEL), who=1 + PERSON / 100))


def test_the_column_that_joins_a_sheet_of_patients_is_checked():
    points = cohort(who=PERSON + 500)
    sheet = points[["who", "label"]].drop_duplicates()
    with pytest.raises(InputError, match='--group "who"'):
        read_dataset(points.drop(columns="label"), labels=sheet)
    assert read_dataset(points.drop(columns="label"), labels=sheet, group="none").features == ("size",)


@pytest.mark.parametrize("header", ["size\n", ""])
def test_folders_of_patients_are_checked(write, tmp_path, header):
    for place, (label, person) in enumerate(zip(LABEL, PERSON, strict=True)):
        write(f"{header}{place}.5\n0.25\n", f"nested/{label}/P{person}/{place}.csv")
        write(f"{header}{place}.5\n0.25\n", f"flat/P{person}/{place}.csv")
    sheet = pd.DataFrame({"file": [f"{place}.csv" for place in range(36)], "label": LABEL, "tube": range(50, 86)})
    for folder, column, options in (("nested", "inner folder", {}), ("flat", "subfolder", {"labels": sheet})):
        with pytest.raises(InputError, match=f'--group "{column}"'):
            read_dataset(tmp_path / folder, **options)
        assert len(set(read_dataset(tmp_path / folder, group=column, **options).groups)) == 12
    assert len(set(read_dataset(tmp_path / "flat", labels=sheet, group="tube,Subfolder").groups)) == 12


def mistyped(column, names, rows):
    """A cohort in which these rows name another person."""
    frame = cohort(**{column: names[PERSON]}).reset_index(drop=True)
    frame.loc[rows, column] = names[-1]
    return frame


NAMES = {"text": np.array([f"P{person}" for person in range(13)]), "numbers": np.arange(13)}


@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
@pytest.mark.parametrize("rows", [[9], [10], [11, 40, 77]])
def test_a_mistyped_patient_stops_reading(tmp_path, names, rows):
    mistyped("patient", names, rows).to_csv(path := tmp_path / "cells.csv", index=False)
    with pytest.raises(InputError, match=rf'cells\.csv, line {rows[0] + 2}: bag "b3" has two .*--ignore "patient"'):
        read_dataset(path)
    for cure in ({"ignore": "patient"}, {"group": "none"}):
        assert read_dataset(path, **cure).groups is None


@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
def test_a_slip_does_not_hide_patients_under_another_name(names):
    frame = mistyped("who", names, [10])
    with pytest.raises(InputError, match='--group "who"'):
        read_dataset(frame)
    assert read_dataset(frame, group="none").facts == {}
    for role in ("group", "batch"):
        with pytest.raises(InputError, match='bag "b3" has two') as caught:
            read_dataset(frame, **{role: "who"})
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)  # as when a worker raises it


def test_several_slips_in_a_long_first_bag_do_not_hide_patients():
    bags = np.arange(30).repeat(1200)
    frame = pd.DataFrame({"bag": bags, "label": bags // 3 % 2, "who": bags // 3 * 7 + 100})
    frame["v"] = np.random.default_rng(0).normal(size=len(frame))
    frame.loc[[100, 300, 500], "who"] = 999
    with pytest.raises(InputError, match="--group"):
        read_dataset(frame)


def test_a_stray_word_does_not_make_a_precise_measurement_a_clock(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), columns=["v", "q"]).astype({"q": object})
    frame.loc[2900, "q"] = "<0.1"
    frame.assign(bag=np.arange(3000) // 500).to_csv(path := tmp_path / "cells.csv", index=False)
    with pytest.raises(InputError, match="not a plain number"):
        read_dataset(path)


def test_a_slip_in_the_column_that_joins_a_sheet_is_named():
    sheet = pd.DataFrame({"who": NAMES["text"][:12], "label": LABEL[::3]})
    with pytest.raises(InputError, match='bag "b3" has two groups, "P1" and "P12"'):
        read_dataset(mistyped("who", NAMES["text"], [10]).drop(columns="label"), labels=sheet)


def test_people_who_vary_within_bags_or_have_one_bag_each_are_no_groups():
    pooled = read_dataset(mistyped("donor", NAMES["text"], np.arange(0, 108, 6)))
    assert (pooled.groups, pooled.facts) == (None, {})
    single = cohort(patient=[f"P{place}" for place in range(36)]).reset_index(drop=True)
    single.loc[10, "patient"] = "P33x"
    assert read_dataset(single).groups is None
