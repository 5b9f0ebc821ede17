def test_info_shows_what_was_understood(wdmm, tmp_path):
    (tmp_path / "cells.csv").write_text("bag,dx,time,u,v\na,sick,1,1,2\na,Sick,2,3,4\nb,well,3,5,6\n")
    result = wdmm("info", "cells.csv", "--label", "dx")
    assert result.stdout.splitlines() == [
        "Dataset cells: 2 bags of 1 to 2 points, 2 features, 2 classes",
        "  Bags      2: a, b",
        "  Points    3; per bag least 1, median 1.5, most 2",
        "  Features  2: u, v",
        "  Left out  time (time)",
        '  Roles     bag from "bag", label from "dx"',
        "  Task      classification",
        "  Classes   2: sick (1), well (1)",
    ]
    assert "Not used as features: time" in result.stderr


def test_info_shows_a_regression_target(wdmm, tmp_path):
    (tmp_path / "cells.csv").write_text("bag,label,u\na,1.5,1\nb,3.5,3\n")
    assert "Target    1.5 to 3.5, mean 2.5" in wdmm("info", "cells.csv").stdout
