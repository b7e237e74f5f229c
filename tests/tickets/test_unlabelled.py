import pandas as pd
import pytest

import wfkit as wk
from wfkit.tickets._load import as_tickets

pytestmark = pytest.mark.filterwarnings("error")
PARTLY = "text,label\na,bug\nb,\nc,spam\nd, \n"


@pytest.mark.parametrize(
    ("content", "texts", "labels"),
    [
        (PARTLY, list("abcd"), ["bug", "", "spam", ""]),
        ("Subject,Priority\na,1\nb,2\n", ["a", "b"], ["", ""]),
        ("Subject,Category,Product\na,,x\nb,,y\n", ["a", "b"], ["", ""]),
        ('text\n"a, b"\nc; d\ne; f\n', ["a, b", "c; d", "e; f"], ["", "", ""]),
        ('{"text": "a"}\n{"text": "b", "label": null}', ["a", "b"], ["", ""]),
    ],
)
def test_they_are_kept_on_request(load, content, texts, labels):
    tickets = load(content, unlabelled=True)
    assert (tickets.text.tolist(), tickets.label.tolist()) == (texts, labels)


def test_without_the_request_the_error_offers_it(load):
    with pytest.raises(wk.InputError, match=r"no label column.*--unlabelled"):
        load("text\na\n")
    with pytest.raises(wk.InputError, match='no column "Queue"'):
        load("text\na\n", label="Queue", unlabelled=True)


def test_only_a_caller_that_asks_gets_them(load):
    tickets = load(PARTLY, unlabelled=True)
    assert len(as_tickets(tickets, unlabelled=True)) == 4
    assert len(as_tickets(tickets[tickets.label != ""])) == 2
    for part in (tickets, pd.concat(wk.split(tickets, 0.5))):
        with pytest.raises(wk.InputError, match="2 unlabelled tickets of 4"):
            wk.model("baseline", train=part)


def test_gaps_in_a_table_of_ones_own_are_still_skipped():
    table = pd.DataFrame({"id": ["1", "2"], "text": ["a", "b"], "label": ["x", ""]})
    with pytest.warns(UserWarning, match="skipped 1 row with no label"):
        assert len(as_tickets(table)) == 1


def test_inspect_counts_them_apart():
    table = pd.DataFrame({"text": ["a", "a", "b"], "label": ["bug", "", ""]})
    found = wk.inspect(table, unlabelled=True)
    assert (found.unlabelled, found.labels.share.to_dict()) == (2, {"bug": 1})
    assert found.conflicts.empty
    bare = wk.inspect(table[["text"]], unlabelled=True)
    for view in (repr(bare), bare._repr_html_()):
        assert "3 tickets, 0 labels, 3 unlabelled" in view
        assert "Tightest" not in view
