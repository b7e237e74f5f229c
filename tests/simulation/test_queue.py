from math import exp, factorial, log

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.text import Text

import wfkit as wk


def erlang_c(per_minute, minutes, reviewers):
    """The chance of waiting, and the rate at which a wait ends."""
    offered = per_minute * minutes
    full = offered**reviewers / factorial(reviewers) / (1 - offered / reviewers)
    chance = full / (full + sum(offered**k / factorial(k) for k in range(reviewers)))
    return chance, reviewers / minutes - per_minute


def inside(value, interval):
    return interval[0] <= value <= interval[1]


@pytest.mark.parametrize("load", [0.5, 0.75, 0.9])
def test_the_queue_agrees_with_erlang_c(half, load):
    week = wk.simulate(
        half, arrivals_per_hour=60 * load, reviewers=3, review_minutes=6, hours=300, seed=1
    )
    chance, rate = erlang_c(load / 2, 6, 3)
    assert week.load == pytest.approx(load)
    assert inside(chance / rate, week.intervals["mean_wait_minutes"])
    assert inside(load, week.intervals["utilisation"])
    assert week.metrics["mean_wait_minutes"] == pytest.approx(chance / rate, rel=0.15)
    assert week.metrics["p95_wait_minutes"] == pytest.approx(log(20 * chance) / rate, rel=0.2)
    assert week.metrics["missed_rate"] == pytest.approx(chance * exp(-60 * rate), abs=0.03)


def test_a_short_run_is_not_flattered_by_an_empty_start(half):
    chance, rate = erlang_c(0.8 / 6, 6, 1)
    warm, cold = (
        wk.simulate(half, 16, 1, 6, hours=2, replications=300, warm_up_hours=hours)
        for hours in (None, 0)
    )
    assert inside(chance / rate, warm.intervals["mean_wait_minutes"])
    assert cold.metrics["mean_wait_minutes"] < 0.5 * chance / rate


def test_priorities_and_fixed_times_agree_with_cobham(half):
    targets = {"usual": 60, "urgent": 5}
    week = wk.simulate(half, 16, 1, [6], 500, priority="priority", target_minutes=targets)
    residual, urgent = 0.8 * 6 / 2, 0.8 / 5
    expected = [residual / (1 - urgent), residual / (1 - urgent) / (1 - 0.8)]
    assert list(week.priorities.index) == ["urgent", "usual"]
    assert list(week.priorities["mean_wait_minutes"]) == pytest.approx(expected, rel=0.06)


@settings(max_examples=25)
@given(
    rate=st.floats(0.1, 40),
    reviewers=st.integers(1, 4),
    minutes=st.floats(0.5, 90),
    hours=st.floats(0.5, 60),
    shifts=st.sampled_from([None, "9-17", "Sun 22-6", ["Mon 0:30-1", "Tue-Thu 8-20"]]),
    ranked=st.booleans(),
    seed=st.integers(0, 99),
)
def test_every_ticket_is_finished_or_still_queued(
    half, rate, reviewers, minutes, hours, shifts, ranked, seed
):
    ranks = {"priority": "priority", "target_minutes": {"urgent": 5, "usual": 60}} if ranked else {}
    run = wk.simulate(
        half, rate, reviewers, minutes, hours, seed, shifts=shifts, replications=1, **ranks
    )
    tickets, counts = run.tickets, run.metrics
    assert counts["finished"] + counts["queued_at_end"] == counts["tickets"] == len(tickets)
    assert counts["finished"] == (tickets["finished"] <= 60 * hours).sum()
    reviews = tickets[tickets["id"].str[1:].astype(int) % 100 < 50]
    assert counts["reviews"] == len(reviews) == tickets["reviewer"].count()
    assert (reviews["started"] >= reviews["arrived"]).all()
    for _, own in reviews.sort_values("started").groupby("reviewer"):
        assert (own["started"].to_numpy()[1:] >= own["finished"].to_numpy()[:-1] - 1e-6).all()
    for _, own in reviews.groupby("priority"):
        assert own["started"].is_monotonic_increasing


@pytest.mark.parametrize("per_hour", [20, 40])
def test_a_queue_that_grows_without_end_is_called_that(half, per_hour):
    week = wk.simulate(half, per_hour, 1, 6, replications=5)
    assert week.overloaded and not week.meets_service_target
    assert "grows without end" in week.headline
    assert week.backlog["waiting"].iloc[-1] > week.backlog["waiting"].iloc[10]


def test_the_weekend_piles_up_for_monday_morning(half):
    week = wk.simulate(half, 4, 2, 6, shifts="Mon-Fri 9-17", replications=10)
    waiting, starts = week.backlog["waiting"], week.tickets["started"].dropna() / 60
    assert waiting.idxmax() in (8, 9)
    assert waiting[8] == pytest.approx(2 * 63, rel=0.1)
    assert (starts % 24).between(9, 17).all() and (starts % 168 < 5 * 24).all()
    assert inside(2 * 168 / 10 / 80, week.intervals["utilisation"])


def test_an_hourly_profile_says_when_tickets_come(half):
    rates = [0] * 24
    rates[10] = 100
    week = wk.simulate(half, rates, {"9-17": 3, "Sat,Sun 10-12": 1}, replications=5)
    assert set(week.tickets["arrived"] // 60 % 24) == {10}
    assert week.metrics["tickets"] == pytest.approx(700, rel=0.05)
    assert week.metrics["staff_cost"] == 12 * (3 * 56 + 4)


def test_timestamps_replay_each_ticket_when_it_came(half, tickets):
    day = wk.simulate(half, timestamps="created", reviewers=1, shifts="Tue 12-24", replications=2)
    came = pd.to_datetime(tickets.set_index("id")["created"])
    minutes = (came.dt.hour * 60 + came.dt.minute).to_dict()
    assert day.tickets.set_index("id")["arrived"].to_dict() == minutes
    assert day.tickets["started"].min() == 12 * 60
    assert wk.simulate(half, timestamps="created", reviewers=9, shifts="Mon 9-17").overloaded


def test_timestamps_with_a_rate_give_the_pattern(half):
    week = wk.simulate(half, 10, 3, timestamps="created", replications=5)
    assert set(week.tickets["arrived"] // 60 % 24) == set(range(9, 17))
    assert week.metrics["tickets"] == pytest.approx(1680, rel=0.05)


def test_cost_counts_staff_model_and_both_kinds_of_error(swept):
    loose = swept.at(threshold=0.1)
    times = {"refund": [10], "standard": [2]}
    week = wk.simulate(loose, 60, 2, times, hours=100, reviewer_error=0.5, hourly_cost=30)
    figures = week.metrics
    assert figures["error_rate"] == pytest.approx(0.1 + 0.1 * 0.5, rel=0.03)
    assert figures["total_cost"] == pytest.approx(6000 + 6000 * (0.01 + 5 * 0.15), rel=0.02)
    assert figures["utilisation"] == pytest.approx(0.3, rel=0.03)


def test_a_priority_is_known_in_any_case_or_width(gated, tickets, llm):
    typed = wk.evaluate(gated, tickets[:3].assign(priority=["P0", " p0", "Ｐ０"]), llm=llm)
    week = wk.simulate(typed, 9, 1, hours=2, priority="priority", target_minutes={"P0": 5})
    assert set(week.tickets["priority"]) == {"P0"}


def test_a_series_by_label_gives_each_label_its_own_mean(half):
    means = {"refund": 10, "standard": 2}
    series, mapping = (wk.simulate(half, 9, 1, m, 5).metrics for m in (pd.Series(means), means))
    assert series == mapping


def test_a_shift_that_is_named_twice_has_two_teams(half):
    twice, once = (
        wk.simulate(half, 9, heads, hours=24, shifts=shifts, replications=2).metrics
        for heads, shifts in ((1, ["9-05", "9-05"]), (2, "9-05"))
    )
    assert twice == once


def test_a_seed_repeats_a_simulation(half):
    first, again, other = (wk.simulate(half, 30, 2, hours=10, seed=s).metrics for s in (1, 1, 2))
    assert first == again != other


def test_with_nobody_to_review_there_is_no_wait(swept):
    week = wk.simulate(swept.at(threshold=0), 30, 1, hours=5)
    assert (week.metrics["mean_wait_minutes"], week.metrics["utilisation"]) == (None, 0)
    assert "No ticket reaches a person" in repr(week)


@pytest.fixture(scope="module")
def staffing(swept):
    return wk.simulate(swept, 100, range(1, 5), hours=24, target_minutes=15, replications=4)


def test_the_map_picks_the_cheapest_pair_that_meets_both_targets(staffing, swept):
    table, certified = staffing.table, swept.recommend().threshold
    fine = table[table["meets_error_target"] & table["meets_service_target"]]
    assert (staffing.threshold, staffing.reviewers, staffing.certified) == (certified, 3, True)
    assert staffing.best.metrics["total_cost"] == fine["total_cost"].min()
    assert (table["meets_error_target"] == (table["threshold"] >= certified)).all()
    assert (fine["missed_rate"] <= 0.05).all() and table["overloaded"].any()
    alone = wk.simulate(
        swept.at(threshold=certified), 100, 3, hours=24, target_minutes=15, replications=4
    )
    assert staffing.at(certified, 3).metrics == alone.metrics


def test_a_large_team_is_sized_to_the_person(swept):
    found = wk.simulate(swept, 500, hours=8, thresholds=[0.5], target_minutes=1, replications=3)
    assert found.reviewers > 21
    assert not found.at(0.5, found.reviewers - 1).meets_service_target


def test_a_computed_threshold_does_not_turn_its_own_confidence_away(swept):
    found = wk.simulate(swept, 10, np.array([2]), hours=2, thresholds=[7 * 0.1], replications=2)
    assert list(found.table["auto_rate"]) == [0.3]
    assert found.at(0.7, 2) is found.at(7 * 0.1, 2) is found.best


@pytest.mark.parametrize(
    ("shifts", "hours", "words"),
    [
        (None, 24, ["round the clock", "for one day", "3 people on a shift 72 hours in one day"]),
        ("Mon-Fri 8-17:30", 168, ["Monday to Friday from 8:00 to 17:30", "for one week"]),
        (
            ["6-24", "Sat,Mon 22-6"],
            30,
            ["shift (every day from 6:00 to 24:00; on Monday and Saturday from 22:00 to 6:00)"],
        ),
    ],
)
def test_the_map_says_people_hours_and_period_in_words(swept, shifts, hours, words):
    setting = {"hours": hours, "shifts": shifts, "hourly_cost": 30, "replications": 2}
    figure = wk.simulate(swept, 5, [3], thresholds=[0.5], **setting).plot()
    shown = " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())
    for phrase in [*words, "in the currency in which a reviewer's hour costs 30."]:
        assert phrase in shown


def test_the_map_names_the_currency_of_the_models_price(flow, make_tickets):
    tickets = make_tickets(100)
    llm = wk.model(wk.MockLLM(tickets, accuracy=1), price=(1, 2), currency="CNY")
    swept = wk.sweep(flow, tickets, llm=llm)
    found = wk.simulate(swept, 5, [3], hours=2, hourly_cost=80, replications=2)
    assert found.headline.endswith("It costs 480 CNY for 2 hours.")


def test_the_map_tells_too_many_errors_from_too_little_evidence(swept):
    shown = repr(wk.simulate(swept, 10, 5, hours=2, thresholds=[0, 0.19], replications=2))
    assert [line.split()[-1] for line in shown.splitlines()[3:5]] == ["errors", "uncertified"]


@pytest.mark.parametrize("name", ["reviewers", "thresholds"])
def test_a_huge_map_is_refused_at_once(swept, name):
    with pytest.raises(wk.InputError, match="A map takes"):
        wk.simulate(swept, 10, **{name: range(1, 10**12)})


def test_the_map_says_when_no_pair_will_do(swept):
    few = wk.simulate(swept, 500, [1, 2], hours=2, thresholds=[0.5], replications=2)
    assert few.best is None and "try more reviewers" in few.headline
    loose = wk.simulate(swept, 10, 2, hours=2, thresholds=[0], replications=2)
    assert "No threshold here meets the error target" in loose.headline
    manual = wk.simulate(swept, 10, 9, hours=2, thresholds=[1], replications=2)
    assert "which automates nothing" in manual.headline


def test_a_map_pays_for_no_reply(tickets):
    flow, asked = wk.Workflow("two steps", {"threshold": 0.5}), []

    @flow.node()
    def classify(ctx):
        ctx.state.update(label="refund", confidence=0.4)
        ctx.llm("Write a reply.") if ctx.passes(0.4) else ctx.ask_human("Which?")

    llm = wk.FunctionLLM(lambda request: asked.append(request) or "", price_per_call=1)
    narrow = wk.sweep(flow, tickets[:20], {"threshold": [0.5, 0.9]}, llm=llm)
    with pytest.raises(wk.InputError, match="pays for none"):
        wk.simulate(narrow, 10, [1], hours=1)
    assert not asked
    assert narrow.at(threshold=0.1).metrics["auto_rate"] == 1


def test_both_results_are_stamped_as_simulated(half, staffing):
    for result in (wk.simulate(half, 30, 2, replications=2), staffing):
        assert result.simulated
        for shown in (repr(result), result._repr_html_(), result.plot().get_suptitle()):
            assert "Simulated: " in shown


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reviewers": 0}, "reviewers is a whole number above 0"),
        ({"reviewers": 1.5}, "reviewers is a whole number"),
        ({"reviewers": None}, "reviewers is a whole number"),
        ({"reviewers": [1, 2]}, "for a map"),
        ({"reviewers": {}}, "Nobody is ever on duty"),
        ({"reviewers": {"9-17": 1}, "shifts": "9-17"}, "leave shifts out"),
        ({"shifts": "Mon-Fry 9-17"}, "is no shift"),
        ({"shifts": "9-25"}, "is no shift"),
        ({"shifts": "Mon-Fri 9-5"}, "would last 20 hours.*end it at 17, or at 05"),
        ({"timezone": "UTC"}, "how to read timestamps"),
        ({"timestamps": 3}, 'no column "3"'),
        ({"arrivals_per_hour": -1}, "arrivals_per_hour is a number above 0"),
        ({"arrivals_per_hour": np.nan}, "arrivals_per_hour is a number"),
        ({"arrivals_per_hour": None}, "Say when tickets come"),
        ({"arrivals_per_hour": [1, 2]}, "24 for the hours of a day"),
        ({"arrivals_per_hour": [0] * 24}, "0 in every hour"),
        ({"arrivals_per_hour": 1e9}, "The limits are"),
        ({"review_minutes": 0}, "review_minutes is a number above 0"),
        ({"review_minutes": []}, "review_minutes is a number"),
        ({"review_minutes": {"refund": 3}}, 'nothing for the label "standard"'),
        ({"hours": 0}, "hours is a number above 0"),
        ({"hours": 1e12}, "hours at most"),
        ({"seed": -1}, "seed is a whole number"),
        ({"reviewer_error": 5}, "share from 0 to 1"),
        ({"priority": "priority"}, "go together"),
        ({"priority": "prio", "target_minutes": {"a": 1}}, 'Did you mean "priority"'),
        ({"priority": "priority", "target_minutes": {"usual": 1}}, 'for the priority "urgent"'),
        ({"timestamps": "text"}, "which is no date"),
    ],
)
def test_an_impossible_setting_is_named(half, settings, message):
    with pytest.raises(wk.InputError, match=message):
        wk.simulate(half, **{"arrivals_per_hour": 10, "reviewers": 1} | settings)


def test_tickets_are_no_evaluation(tickets):
    with pytest.raises(wk.InputError, match=r"takes the result of wk\.evaluate"):
        wk.simulate(tickets, 10, 1)
