import re
from base64 import b64decode
from xml.etree import ElementTree

import pandas as pd

from harken.views.figures import chart, shorten
from harken.views.page import Facts, Note, Section, Table, percent, proportion, write_page

NAMES = ["<script>alert(1)</script>", r"$\frac{a$", "=1+1", "ヒヨドリ\x07"]


def test_names_stay_text_in_the_page_the_figure_and_the_download(tmp_path):
    data = pd.DataFrame({"label": NAMES, "calls": [1, 2000, 3, 4]})
    figure = chart("calls", NAMES[0], data, lambda f: f.subplots().barh(data["label"], data["calls"]))
    blocks = [NAMES[0], Note(NAMES[0], NAMES), Facts({NAMES[0]: "1"}), figure, Table("all", "", data, most=2)]
    write_page(tmp_path / "a.html", NAMES[0], NAMES[0], [Section(NAMES[0], blocks), Section("Unused")])
    page = (tmp_path / "a.html").read_text("utf-8")

    assert "<script" not in page
    assert "Unused" not in page
    assert "first 2 of 4 rows" in page
    assert "2,000" in page
    assert set(NAMES[:3]) <= {element.text for element in ElementTree.fromstring(figure.svg).iter()}
    download = b64decode(re.search(r'download="all.csv" href="data:text/csv;base64,(.*?)"', page)[1])
    assert download.decode("utf-8-sig").splitlines()[3:] == ["'=1+1,3", "ヒヨドリ\x07,4"]


def test_long_names_keep_both_ends():
    assert shorten("a very long name of site 12", 12) == "a very…te 12"


def test_a_long_name_keeps_its_common_name_whole():
    assert shorten("Acrocephalus palustris_Marsh Warbler") == "Marsh Warbler"
    assert shorten("Strix aluco_Tawny Owl") == "Tawny Owl"


def test_a_proportion_is_never_rounded_to_all_or_nothing():
    values = 0.996, 0.9996, 1, 0.004, 0, 0.5
    assert [proportion(value) for value in values] == ["0.996", "0.9996", "1.00", "0.004", "0.00", "0.50"]
    assert [percent(value) for value in (0.996, 1, 0.00123)] == ["99.6%", "100%", "0.12%"]
