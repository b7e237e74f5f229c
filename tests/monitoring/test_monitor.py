import numpy as np
import pytest

import wfkit as wk
from wfkit.monitoring._sequential import first_alarm, upper_bound


def test_an_estimate_far_beyond_the_audits_so_far_is_called_rough(desk):
    desk.run(9, truth="bug")
    desk.run(2, truth="fraud")
    assert "rests on few audits" in str(desk.monitor())


def test_it_holds_only_after_enough_answers(desk):
    desk.run(5, truth="bug")
    found = desk.monitor()
    assert found.verdict == "unknown" and "rests on few audits" not in str(found)
    desk.run(found.audits_needed - 1, truth="bug")
    assert desk.monitor().verdict == "unknown"
    desk.run(truth="bug")
    assert (desk.monitor().verdict, desk.monitor().audits_needed) == ("holds", 0)


def test_an_alarm_names_the_labels_and_stays_on(desk):
    desk.run(30, truth="bug")
    desk.run(15, truth="fraud")
    desk.run(30, truth="bug")
    found = desk.monitor()
    assert found.verdict == "broken" and found.errors.loc["fraud"].tolist() == [15, "bug"]
    assert 30 < found.history["alarm"].idxmax() <= 45
    assert '"fraud" (15, mostly as "bug")' in repr(found) and "wk.tune" in found._repr_html_()
    assert found.plot().get_suptitle().startswith("Broken: label error")


def test_skipped_audits_bring_neither_holds_nor_an_alarm(desk):
    desk.run(30, truth="bug")
    skipped = desk.run(100)
    assert desk.monitor().verdict == "unknown"
    assert "Unanswered audits: 100 of 130" in repr(desk.monitor())
    for run_id in skipped[::6]:
        desk.runs.correct(run_id, "fraud")
    assert desk.monitor().verdict == "unknown"


def test_a_long_healthy_past_does_not_hide_recent_errors(desk):
    desk.run(150, truth="bug")
    for _ in range(9):
        desk.run(truth="fraud")
        desk.run(truth="bug")
    found = desk.monitor()
    assert found.table["high"].iloc[0] < 0.2 and found.verdict == "unknown"


def test_corrections_outside_the_audits_are_no_evidence(desk):
    desk.run(20, audit=0, truth="fraud")
    found = desk.monitor()
    assert (found.verdict, found.runs, found.audits) == ("unknown", 20, 0)
    assert found.plot().get_suptitle() == found.headline


def test_policies_are_kept_apart_and_known_by_their_file(desk, tmp_path):
    desk.run(10, truth="fraud")
    desk.policy._save(tmp_path / "old.json")
    desk.promise(params={"threshold": 0.8})
    desk.run(25, truth="bug")
    assert desk.monitor().verdict == "holds"
    assert wk.monitor(desk.store, tmp_path / "old.json").verdict == "broken"


def test_a_promise_about_routes_forgives_a_wrong_label(desk):
    desk.promise(error="route")
    desk.run(25, "refund", truth="fraud")
    assert desk.monitor().verdict == "holds"
    desk.run(12, "refund", truth="bug")
    assert desk.monitor().verdict == "broken"


def test_misses_count_drawn_tickets_only_whoever_handled_them(desk):
    desk.promise(bounds=({"kind": "miss", "name": "fraud", "limit": 0.2},))
    desk.run(40, truth="bug")
    desk.run(3, confidence=0.1, reviewer=lambda _: "fraud")
    desk.run(9, confidence=0.1, reviewer=lambda _: "fraud", audit=0)
    desk.run(truth="fraud")
    table = desk.monitor().table
    assert table.loc["misses of fraud", ["answered", "wrong"]].tolist() == [4, 1]
    assert table["verdict"].tolist() == ["holds", "unknown"] and desk.monitor().verdict == "unknown"


def test_wrong_arrivals_break_their_own_bound(desk):
    desk.promise(bounds=({"kind": "arrival", "name": "money", "limit": 0.05},))
    for _ in range(6):
        desk.run(10, truth="bug")
        desk.run(given="refund", truth="bug")
    assert desk.monitor().headline.startswith("Broken: wrong arrivals in money")


def test_a_cap_on_people_needs_no_labels(desk):
    desk.promise(max_human=0.3)
    desk.run(15, confidence=0.1, audit=0)
    assert desk.monitor().headline.startswith("Broken: share to people is 100.0%")


def test_a_field_is_judged_by_its_own_true_value(desk):
    desk.promise(error="priority")
    for run_id in desk.run(10, truth="bug"):
        assert run_id in set(desk.runs.audits()["run_id"])
        desk.runs.correct(run_id, fields={"priority": "P1"})
    assert desk.monitor().verdict == "broken"


@pytest.mark.parametrize(("error", "reason"), [("polite", "scorer"), ("all_fields", "not name")])
def test_what_cannot_be_computed_is_unknown_with_the_reason(desk, error, reason):
    desk.promise(error=error)
    desk.run(25, truth="bug")
    found = desk.monitor()
    assert (found.verdict, found.audits_needed) == ("unknown", None) and reason in found.headline


def test_early_signs_need_no_label_and_decide_nothing(desk):
    desk.promise(_reference={"labels": {"bug": 1000}, "confidence": [0.9] * 21})
    desk.run(30, audit=0)
    assert desk.monitor().early_signs["changed"].tolist() == [False] * 3
    desk.run(30, "fraud", 0.1, audit=0)
    found = desk.monitor()
    assert found.early_signs["changed"].tolist() == [True] * 3
    assert found.verdict == "unknown" and "Early sign" in repr(found)


def test_at_the_limit_both_wrong_verdicts_are_rare_however_often_one_looks():
    errors = np.random.default_rng(0).random((200, 600)) < 0.05
    alarms = [first_alarm(row, np.ones(600), 0.05, 0.05) for row in errors]
    assert sum(alarm is not None for alarm in alarms) <= 10
    looks = np.arange(30, 601, 30)
    bounds = upper_bound(errors.cumsum(axis=1)[:, looks - 1], looks, 0.05)
    assert (bounds < 0.05).any(axis=1).sum() <= 10
