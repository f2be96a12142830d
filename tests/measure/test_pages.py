import pytest

from sparkwright.reports.plot import Plot, Point
from sparkwright.reports.verify_page import verify_page
from tests.measure import runs
from tests.measure.pages import MARKUP, Page


def verified(decode_rates):
    history = [
        {
            "at": f"2026-01-{day:02}T03:00:00Z",
            "passed": rate == 24,
            "ran_on": {"driver": "580" if rate == 24 else MARKUP, "dgx_os": ""},
            "speed": rate and {"decode_tokens_per_second": rate, "draft_acceptance": None},
        }
        for day, rate in enumerate(decode_rates, 1)
    ]
    failed = {"name": "speed", "status": "fail", "seconds": 1, "detail": MARKUP + "\ud800", "remedy": "roll back"}
    facts = {"model": MARKUP, "checks": [failed], "compared_with": history[0]["at"], "changes": [MARKUP]}
    return history[-1] | facts | {"history": history}


def test_verify_plots_each_run_that_has_a_speed_and_marks_the_change_and_the_failure():
    html = verify_page({MARKUP: verified([24, 24, None, 12])})
    page = Page(html.encode().decode())
    assert f"driver: 580 → {MARKUP}" in page.text and f"{MARKUP}: failed" in page.text and "roll back" in page.text
    first, second, last = page.all("circle")
    assert float(last["cy"]) > float(first["cy"]) == float(second["cy"])
    assert (first.get("class"), last["class"]) == (None, "bad")
    (mark,) = (line for line in page.all("line") if "stroke-dasharray" in line)
    assert float(second["cx"]) < float(mark["x1"]) < float(last["cx"])


def test_verify_without_any_speed_has_no_plot():
    assert Page(verify_page({"spark1": verified([None])})).all("svg") == []


def test_what_the_model_wrote_stays_text(command, tmp_path):
    runs.write(tmp_path / "a.jsonl", [runs.sample(text=MARKUP)], model=MARKUP)
    assert command("ladder", "--show", "a.jsonl", "--html", "page.html").status == 0
    assert Page((tmp_path / "page.html").read_text("utf-8")).text.count(MARKUP) == 3


@pytest.mark.parametrize("logarithmic", [False, True])
@pytest.mark.parametrize("values", [[0], [1], [0.0004, 0.3], [0, 65536], [5, 10, 1000]])
def test_every_point_is_inside_its_plot(values, logarithmic):
    points = [Point(step, value, (value / 2, value * 2)) for step, value in enumerate(values)]
    plot = Plot("", "", list(map(str, values)), {"": points}, logarithmic=logarithmic)
    heights = [plot.y(value) for point in points for value in point.interval]
    assert plot.top <= min(heights) <= max(heights) <= plot.bottom
