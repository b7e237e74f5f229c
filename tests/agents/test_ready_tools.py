from urllib.parse import parse_qs, urlsplit

import pytest

import wfkit as wk
from wfkit.agents import calculate, document_tools, web_search


@pytest.mark.parametrize(
    ("expression", "value"),
    [("0.1 + 0.2", 0.3), ("-(2 + 3) × 4^2", -80), ("round(2.675, 2)", 2.68), ("max(1, 200)/8", 25)],
)
def test_calculate_does_decimal_arithmetic(expression, value):
    assert calculate(expression) == value


@pytest.mark.parametrize(
    "expression",
    ["open('x')", "(1).real", "'a' * 3", "9**9**9", "1/0", "1,200", "1e999", "", "1+" * 300 + "1"],
)
def test_calculate_refuses_all_else(expression):
    with pytest.raises(wk.InputError):
        calculate(expression)


def test_documents_are_found_in_both_languages_and_read_again_after_a_change(tmp_path):
    (tmp_path / "returns.md").write_text("# Returns\n\nWithin 30 days.\n\n# Repairs\n\nFree.")
    (tmp_path / "发票.txt").write_bytes("电子发票会在付款后三个工作日内开具。".encode("gb18030"))
    search, read = document_tools(tmp_path)
    assert search("repair") == [{"document": "returns.md", "text": "# Repairs\n\nFree."}]
    assert "三个工作日" in search("什么时候开发票")[0]["text"]
    assert search("warranty") == search('"*') == []
    (tmp_path / "long.txt").write_text("The warranty lasts. " * 400)
    assert search("warranty")[0]["document"] == "long.txt"
    assert read("long.txt", 2)["pages"] == 2


def test_with_a_hint_a_search_that_finds_nothing_leads_the_agent_to_a_document(work, act, tmp_path):
    (tmp_path / "refunds.md").write_text("Purchases are reimbursed within 14 days.")
    agent = wk.Agent("clerk", "", document_tools(tmp_path, hint=True))
    replies = [act("search_documents", query="money back"), act("read_document", name="refunds.md")]
    missed, read = work(agent, [*replies, "In 14 days."]).answer.steps
    assert "refunds.md" in missed.result and "14 days" in read.result["text"]


def test_a_pdf_is_read_and_a_damaged_one_is_left_out_with_a_warning(tmp_path):
    from matplotlib.figure import Figure

    figure = Figure()
    figure.text(0.1, 0.5, "Batteries last nine hours")
    figure.savefig(tmp_path / "manual.pdf")
    (tmp_path / "broken.pdf").write_text("Not a PDF.")
    with pytest.warns(UserWarning, match="broken.pdf cannot be read"):
        assert "nine hours" in document_tools(tmp_path)[0]("battery")[0]["text"]


def test_no_name_or_link_leads_outside_the_folder(tmp_path):
    (outside := tmp_path / "private.txt").write_text("The salaries.")
    (folder := tmp_path / "docs").mkdir()
    (folder / "link.txt").symlink_to(outside)
    search, read = document_tools(folder)
    assert search("salaries") == []
    for name in ("../private.txt", str(outside), "link.txt"):
        with pytest.raises(wk.WfkitError, match="no document"):
            read(name)


def test_web_search_asks_searxng_and_retries_when_it_is_busy(work, act, server, clock):
    hit = {"title": "Lamps", "url": "https://example.com/a", "content": "Bright.", "score": 1}
    answers, asked = [(503, ""), {"results": [hit] * 9}], []
    server.route = lambda request, _: asked.append(urlsplit(request.path)) or answers.pop(0)
    agent = wk.Agent("web", "", [web_search(server.url + "/")])
    hits = work(agent, [act("web_search", query="台灯 &format=csv"), "Ok."]).answer.steps[0].result
    assert hits == [{"title": "Lamps", "url": "https://example.com/a", "text": "Bright."}] * 5
    assert asked[1].path == "/v1/search"
    assert parse_qs(asked[1].query) == {"q": ["台灯 &format=csv"], "format": ["json"]}


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ((403, ""), "search.formats"),
        ("<html>", "not SearXNG"),
        ((302, "", {"Location": "/"}), "302"),
    ],
)
def test_a_server_that_gives_no_results_is_explained(server, answer, complaint):
    server.route = lambda *_: answer
    with pytest.raises(wk.WfkitError, match=complaint):
        web_search(server.url)("lamps")
