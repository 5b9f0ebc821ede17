import numpy as np

from wdmm_cli.datasets.toys import make_toy
from wdmm_cli.plots.samples import draw_samples
from wdmm_cli.plots.style import BLUE, class_colours, method_colour, method_label, new_figure, save_figure


def hostile_figure():
    figure, ((axes,),) = new_figure(1, 1, (3, 2))
    axes.bar(["$\\no{such$", "細胞"], [20, 700], label="$_$", log=True)
    axes.set_title("$\\frac{$")
    axes.legend()
    return figure


def test_users_text_is_drawn_as_it_is_and_files_repeat(tmp_path):
    first, second = (save_figure(hostile_figure(), tmp_path / folder / "v1.0") for folder in "ab")
    assert [path.name for path in first] == ["v1.0.png", "v1.0.pdf"]
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]
    assert b"CreationDate" not in first[1].read_bytes()


def test_logarithmic_ticks_are_plain_numbers(tmp_path):
    figure, ((axes,),) = new_figure()
    axes.loglog([0.01, 100], [30, 240])
    save_figure(figure, tmp_path / "log")
    labels = {label.get_text() for axis in (axes.xaxis, axes.yaxis) for label in axis.get_ticklabels(which="both")}
    assert {"0.01", "100", "200"} <= labels
    assert not any("$" in label for label in labels)


def test_each_named_method_has_a_colour_of_its_own():
    names = ["wdmm-linear", "wdmm-gaussian", "smm", "sw-krr", "wdmm-kl", "mean-baseline", "auto", "krr:hellinger"]
    assert len({method_colour(name) for name in names}) == len(names)
    assert method_label("knn:energy") == "knn:energy"


def test_samples_show_each_class_in_place_and_close_up():
    toy = make_toy("toy-cov", 90)
    whole, *close_ups = draw_samples({"Cov": (toy.bags, toy.labels)}).axes
    assert [len(points.get_offsets()) for points in whole.collections] == [300] * 3
    assert [axes.get_title() for axes in close_ups] == ["negative", "positive", "zero"]
    assert all(np.ptp(axes.get_xlim()) < 1 for axes in close_ups)


def test_controls_have_the_first_colour_whatever_they_are_called():
    colours = [
        list(class_colours(pair).items()) for pair in (["case", "control"], ["healthy", "ill"], ["sick", "well"])
    ]
    assert [pair[0] for pair in colours] == [("control", BLUE), ("healthy", BLUE), ("well", BLUE)]
