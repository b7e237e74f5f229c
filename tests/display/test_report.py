"""The report in a real browser: its first screen, its ticket browser, and how it fits."""

import re
import sys

import pandas as pd
import pytest

import wfkit as wk
from wfkit.cli._main import main

playwright = pytest.importorskip("playwright.sync_api", reason="run make test-browser")
pytestmark = pytest.mark.browser
expect = playwright.expect

STEM = "Credit reporting, credit repair services, or other personal consumer reports, case "
LABELS = [*(f"{STEM}{number}" for number in range(6)), "退款申请与账单争议", "<b>bold</b>"]
SUITE = """
tickets: tickets.csv
candidates:
  - {model: mock, accuracy: 1.0}
  - {name: old, predicted: old, confidence: score}
  - {name: new, predicted: new, confidence: score}
  - {name: newer, predicted: newer, confidence: score, gates: {floors: {accuracy: 0.999}}}
"""


@pytest.fixture(scope="module")
def tickets():
    """Each model is wrong on every so many tickets, most of them unsure ones."""
    rows = []
    for i in range(320):
        label, other = LABELS[i % 8], LABELS[(i + 1) % 8]
        text = f"<img src=x onerror=alert(1)></script> 你好 {'lorem ipsum ' * 150}ends in x{i}y"
        wrong = {"old": i % 3 == 0, "new": i == 301 or (i < 90 and i % 2), "newer": i < 20}
        said = {name: other if is_wrong else label for name, is_wrong in wrong.items()}
        rows.append({"id": f"t{i}", "text": text, "label": label, "score": i / 320, **said})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def report(tickets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    tickets.to_csv(folder / "tickets.csv", index=False)
    (folder / "suite.yaml").write_text(SUITE)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.chdir(folder)
        patch.setenv("WFKIT_CACHE_DIR", "cache")
        patch.setattr(sys, "argv", ["wfkit", "eval", "suite.yaml"])
        main()
    return (folder / "wfkit-out" / "report.html").as_uri()


@pytest.fixture(scope="module")
def automatic(tickets):
    """The tickets that "new" automates at its recommended threshold."""
    advice = wk.certify(tickets.score, tickets.new == tickets.label)
    return tickets[tickets.score >= advice.threshold]


@pytest.fixture
def opened(page, report):
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(report)
    yield page
    assert not errors


def expect_count(page, count):
    expect(page.locator(".count")).to_have_text(re.compile(rf"^{count} tickets? at"))


@pytest.mark.parametrize("size", [(1280, 720), (390, 844)])
def test_the_first_screen_holds_the_decision(opened, automatic, size):
    opened.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    share, error = len(automatic) / 320, (automatic.new != automatic.label).mean()
    first_screen = {
        "h1": "Use new at threshold 0.",
        ".failed-gates": "newer: accuracy at least 0.999",
        ".figures": re.compile(rf"{share:.1%} automated.*{error:.1%} of those.*lower cost", re.S),
        ".next": "--save-policy",
    }
    for selector, words in first_screen.items():
        expect(opened.locator(selector)).to_contain_text(words)
        expect(opened.locator(selector)).to_be_in_viewport()


def test_the_filters_list_the_mistakes_at_the_recommended_threshold(opened, tickets, automatic):
    expect_count(opened, 320)
    opened.get_by_label("Wrong", exact=True).check()
    expect_count(opened, (tickets.new != tickets.label).sum())
    opened.get_by_label("Automatic", exact=True).check()
    wrong = automatic[automatic.new != automatic.label]
    expect_count(opened, len(wrong))
    expect(opened.locator(".ticket").first).to_contain_text("t301")
    opened.get_by_label("True label").select_option(label=LABELS[5])
    expect_count(opened, (wrong.label == LABELS[5]).sum())
    opened.get_by_role("button", name="Clear").click()
    expect_count(opened, 320)
    opened.locator("#mistakes").get_by_role("link", name="the automatic mistakes").click()
    expect_count(opened, len(wrong))


def test_any_ticket_opens_to_its_whole_text_and_prompt(opened, tickets):
    opened.get_by_label("Search").fill("你好 X200Y")
    expect_count(opened, 1)
    ticket = opened.locator(".ticket")
    expect(ticket).to_contain_text("open for the whole text")
    ticket.locator("summary").click()
    expect(ticket.locator(".whole")).to_have_text(tickets.text[200])
    expect(ticket.locator(".trace .text").first).to_contain_text(tickets.text[200])
    assert not opened.locator("img, .ticket b").count()


def test_any_two_models_are_compared_and_every_flipped_ticket_is_listed(opened, tickets):
    opened.locator("select[name=model]").select_option(label="newer")
    opened.get_by_label("Compare with").select_option(label="old")
    opened.get_by_label("Flipped").check()
    flipped = int((tickets.newer != tickets.old).sum())
    expect_count(opened, flipped)
    expect(opened.locator(".verdict")).to_contain_text("newer is more accurate than old")
    expect(opened.locator(".count")).to_contain_text("The first 10 are listed")
    while (more := opened.get_by_role("button", name="Show more")).is_visible():
        more.click()
    expect(opened.locator(".ticket")).to_have_count(flipped)


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (390, "screen"), (688, "print")])
def test_long_labels_push_nothing_off_the_page(opened, width, media):
    opened.set_viewport_size({"width": width, "height": 800})
    opened.emulate_media(media=media)
    opened.evaluate("document.querySelectorAll('.fold').forEach(fold => fold.open = true)")
    assert opened.evaluate("document.documentElement.scrollWidth") == width
    expect(opened.locator("td[data-heading=certified]", has_text="yes").first).to_be_visible()
    assert opened.locator("#threshold .graph .node text").first.bounding_box()["height"] >= 10
    names = opened.locator("#mistakes .matrix tbody th").all_text_contents()
    assert sorted(name.split(" ", 1)[1] for name in names) == sorted(LABELS)


def test_dark_mode_is_dark_on_screen_and_light_in_print(opened):
    for media, colour in (("screen", "rgb(20, 24, 29)"), ("print", "rgb(255, 255, 255)")):
        opened.emulate_media(media=media, color_scheme="dark")
        expect(opened.locator("body")).to_have_css("background-color", colour)
