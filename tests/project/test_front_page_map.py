"""The front page and the README show the map that the recorded jobs made."""

from tfhpc.paths import ROOT

RECORDED = "recorded/project/13/runs/1001/map.png"
FIGURE = "figures/13-climate-map.png"


def test_the_figure_is_the_recorded_map():
    is_same = (ROOT / FIGURE).read_bytes() == (ROOT / RECORDED).read_bytes()
    assert is_same, f"run: cp {RECORDED} {FIGURE}"
