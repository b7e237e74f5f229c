import base64
import re
from hashlib import sha256
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

import wfkit as wk

AWKWARD = ["<script>alert(1)</script>", 'a "$x^$" \\N &amp;', "退款\x1b[31m"]


@pytest.fixture
def swept(make_tickets):
    tickets = make_tickets(300, AWKWARD)
    tickets["text"] += AWKWARD[0]
    return wk.sweep(wk.recipes.triage(AWKWARD), tickets, llm=wk.MockLLM(tickets, accuracy=0.95))


def texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_a_workflow_draws_itself_with_its_names_as_text():
    flow = wk.recipes.triage(AWKWARD)
    assert {"gate", "end", *(f"handle:{x}" for x in AWKWARD[:2])} <= set(texts(flow._repr_svg_()))
    assert "n0 --> n1" in flow.draw().mermaid
    assert "<" not in flow.draw().mermaid


def test_a_graph_is_offered_and_saved_as_png_too(flow, tmp_path):
    flow.draw().save(tmp_path / "flow.png")
    assert (tmp_path / "flow.png").read_bytes() == flow._repr_png_()
    assert flow._repr_png_().startswith(b"\x89PNG")


def test_many_parallel_branches_are_drawn_as_one_with_their_traffic_summed(make_tickets):
    labels = [f"label{i:02}" for i in range(77)]
    result = wk.evaluate(
        wk.recipes.triage(labels), make_tickets(77, labels), wk.MockLLM(accuracy=1)
    )
    diagram = result.draw()
    assert "handle:label00 and 76 more" in texts(diagram.svg)
    assert "n3 -->|77| n5" in diagram.mermaid
    assert "20 most confused of 77" in result.plot_confusion().get_suptitle()


def test_the_plot_shows_four_measures_and_marks_the_recommendation(swept):
    figure, threshold = swept.plot(), swept.recommend().threshold
    titles = [ax.get_title("left") for ax in figure.axes]
    assert titles == ["Accuracy", "Routing", "Loop rate", "Cost"]
    assert all(list(ax.lines[-1].get_xdata()) == [threshold] * 2 for ax in figure.axes)
    assert list(figure.axes[1].lines[0].get_ydata()) == swept.table.auto_rate.tolist()
    assert figure.get_suptitle().startswith(f"Simulated: At threshold {threshold},")
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_sweep_of_several_parameters_plots_one_line_on_the_users_axes(make_tickets):
    grid = {"refund_limit": [100, 200], "threshold": [0.9, 0.1, 0.5]}
    swept = wk.sweep(
        wk.recipes.triage(["refund", "standard"]), make_tickets(20), grid, wk.MockLLM()
    )
    mine = Figure()
    assert swept.plot(axes=mine.subplots(1, 4)) is mine
    assert list(mine.axes[1].lines[0].get_xdata()) == [0.1, 0.5, 0.9]


def test_the_report_is_self_contained_and_keeps_labels_as_text(swept, tmp_path):
    swept.save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert AWKWARD[0] not in page
    (script,) = re.findall(r"<script>(.*?)</script>", page, re.DOTALL)
    assert (
        f"script-src 'sha256-{base64.b64encode(sha256(script.encode()).digest()).decode()}'" in page
    )
    assert not re.search(r"(src|href)=\"(?!#)", page)
    assert all(words in page for words in ("Assumed costs", "simulated", "Use threshold"))


def test_displays_are_escaped_and_bounded(swept):
    long = wk.Workflow("long", max_steps=5000)
    long.node(["n", wk.END], name="n")(lambda ctx: ctx.state.update(x="<script>" * 999) or "n")
    run = swept.at().run("t0")
    assert " → ".join(run.path[:4]) in run._repr_html_()
    for result in (swept, swept.at(), swept.recommend(), run, long.run()):
        assert "<script" not in result._repr_html_()
        assert len(result._repr_html_()) < 200_000
        assert len(repr(result)) < 3000


def test_a_limit_is_plotted_without_being_mistaken_for_a_threshold(make_tickets):
    tickets = make_tickets(20).assign(amount=50)
    flow, grid = wk.recipes.triage(tickets.label), {"refund_limit": [10, 100]}
    swept = wk.sweep(flow, tickets, grid, wk.MockLLM(), columns=["amount"])
    sent = swept.requests_sent
    assert swept.plot().get_suptitle().endswith("by refund_limit")
    assert swept.requests_sent == sent


def test_a_sweep_of_prompts_has_a_report(flow, make_tickets, tmp_path):
    flow.params["prompt"] = "short"
    swept = wk.sweep(flow, make_tickets(9), {"prompt": ["short", "verbose"]}, wk.MockLLM())
    swept.save_report(tmp_path / "report.html")
    assert "verbose" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_what_is_printed_cannot_drive_a_terminal(make_tickets):
    tickets = make_tickets(4, ["\x1b[31mred", "\x1b[31mRED", "\u202eb"])
    flow = wk.Workflow("w")

    @flow.node()
    def fail(ctx):
        raise ValueError("\x1b[2J")

    with pytest.warns(UserWarning) as caught:
        wk.load_tickets(tickets)
    for shown in (caught[0].message, wk.inspect(tickets), wk.evaluate(flow, tickets), flow.run()):
        assert not re.search("[\x1b\u202e]", str(shown))


def test_a_label_with_dollars_is_not_taken_for_a_formula(swept):
    figure = swept.at().plot_confusion()
    assert figure._repr_png_()
    assert not any(label.get_parse_math() for label in figure.axes[0].get_xticklabels())
