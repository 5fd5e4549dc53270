from html.parser import HTMLParser
from math import nan

import numpy as np

from comity.evaluation.comparison import compare
from comity.evaluation.report import render

MARKUP = '</td></style><script>alert(1)</script><img src=x onerror="y"> &amp; <!--'


class Page(HTMLParser):
    def __init__(self, comparison, source="data.csv"):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(render(comparison, source).decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]


def test_comments_and_names_stay_text_and_nothing_is_fetched(scripted, labelled):
    def page(text):
        data = labelled(text=text, **{text: [1, 0]})
        return Page(compare({text: scripted(**{text: [0, 1]})}, data, resamples=5), text)

    marked = page(MARKUP)
    assert marked.tags == page("plain").tags
    assert f"0 {MARKUP}" in marked.texts
    assert not any({"src", "href"} & set(attributes) for _, attributes in marked.tags)


def test_hidden_characters_are_spelled_out_and_long_comments_cut(scripted, labelled):
    data = labelled(text="\0\x1b\u202e\ud800\n🙂" + "x" * 1992, rude=[1, 0])
    page = Page(compare({"m": scripted(rude=[0, 0])}, data, resamples=0))
    assert "0 \\x00\\x1b\\u202e\\ud800\n🙂" + "x" * 992 + "… (1,000 more characters)" in page.texts


def test_the_worst_errors_come_first_under_their_numbers_in_the_file(scripted, labelled):
    data = labelled(text="said", rude=[nan, 1, 1, 1, 0, 0, 0])
    model = scripted(any=[0, 0.4, 0.1, 0.9, 0.6, 0.8, 0.2])
    texts = Page(compare({"m": model}, data, resamples=0)).texts
    assert [texts[at - 2 : at + 1] for at, text in enumerate(texts) if text.endswith(" said")] == [
        ["3", "0.1000", "2 said"],
        ["2", "0.4000", "1 said"],
        ["6", "0.8000", "5 said"],
        ["5", "0.6000", "4 said"],
    ]


def test_each_question_with_both_classes_has_three_charts_and_a_line_per_model(scripted, labelled):
    data = labelled(rude=[1, 0], threat=[0, 0])
    detectors = {"two": scripted(rude=[0.9, 0.1], threat=[0, 0]), "one": scripted(any=[0.1, 0.9])}
    page = Page(compare(detectors, data, resamples=0))
    charts = [svg["aria-label"] for svg in page.all("svg") if "role" in svg]
    assert charts == ["ROC", "Precision and recall", "Calibration"] * 2
    lines = [line["points"] for line in page.all("polyline")]
    assert len(lines) == 3 * 2 + 3
    assert lines[:2] == ["0,260 0,0 260,0", "0,260 260,260 260,0"]
    assert lines[2] == "0,0 260,0 260,130"


def test_the_page_does_not_grow_with_the_data(scripted, labelled):
    random = np.random.default_rng(0)
    data, model = labelled(rude=random.random(50_000) < 0.5), scripted(rude=random.random(50_000))
    assert len(render(compare({"m": model}, data, resamples=0), "data.csv")) < 80_000
