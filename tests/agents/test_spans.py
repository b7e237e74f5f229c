"""What hooks and OpenTelemetry learn of an agent's reasons and hand-offs."""

import io
import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import wfkit as wk


def action(reason, tool, **arguments):
    return json.dumps({"reason": reason, "calls": [{"tool": tool, "arguments": arguments}]})


@pytest.fixture
def serve(shop):
    """The desk hands off to a clerk, who delegates a look at the stock."""

    def serve(hook, mask=False):
        keeper = wk.Agent("keeper", "", [shop.stock])
        desk = wk.Agent("desk", "", handoffs=[wk.Agent("clerk", "", [keeper])], mask=mask)
        replies = [
            action("It is an order of ann@example.com.", "hand_off_to_clerk"),
            action("The keeper knows.", "keeper", task="Lamps?"),
            action("I must count.", "stock", item="lamp"),
            "Three.",
            "Three.",
        ]
        flow = wk.Workflow("shop", hooks=hook).chain(desk)
        assert flow.run({"text": "Lamps?"}, llm=wk.ScriptedLLM(replies)).status == "completed"

    return serve


def exported(serve, mask=False, **options):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    serve(wk.otel_spans(provider, **options), mask)
    return {span.name: span for span in exporter.get_finished_spans()}


def test_each_span_of_an_agent_says_who_acts_and_why(serve):
    spans = []
    serve(spans.append)
    assert [(s.kind, s.data.get("agent"), s.data.get("reason")) for s in spans] == [
        ("llm", "desk", None),
        ("handoff", "desk", "It is an order of ann@example.com."),
        ("llm", "clerk", None),
        ("llm", "keeper", None),
        ("tool", "keeper", "I must count."),
        ("llm", "keeper", None),
        ("agent", "clerk", "The keeper knows."),
        ("llm", "clerk", None),
        ("node", None, None),
        ("run", None, None),
    ]


def test_opentelemetry_gets_the_reasons_and_the_hand_off(serve):
    spans = exported(serve)
    handoff, keeper, tool = (
        spans[name] for name in ("handoff clerk", "invoke_agent keeper", "execute_tool stock")
    )
    assert [handoff.attributes[f"wfkit.agent.{end}"] for end in ("from", "to")] == ["desk", "clerk"]
    assert tool.attributes["wfkit.agent.reason"] == "I must count."
    assert {span.attributes["gen_ai.agent.name"] for span in (tool, keeper)} == {"keeper"}
    assert tool.parent.span_id == keeper.context.span_id


@pytest.mark.parametrize("options", [{"mask": True}, {"reasons": False}])
def test_a_reason_can_be_masked_or_left_out(serve, options):
    assert "ann@" not in str([dict(s.attributes) for s in exported(serve, **options).values()])


def test_a_log_line_names_the_agent_and_holds_no_reason(serve):
    serve(wk.json_log(log := io.StringIO()))
    handoff = json.loads(log.getvalue().splitlines()[1])
    assert (handoff["kind"], handoff["agent"], handoff["name"]) == ("handoff", "desk", "clerk")
    assert "ann@" not in log.getvalue()
