import numpy as np
import pytest

from wfkit.labelling._sequence import LabellingPlan, run_tests


def test_all_rounds_together_pass_a_threshold_at_the_limit_with_chance_delta():
    """Whole workflows are too slow to tell 5% from 7%, so this drives the tests themselves."""
    plan = LabellingPlan([0.0], [150, 300, 600, 1200], max_error=0.05, delta=0.05)
    every, limits = np.ones((1200, 1), bool), []
    for size in plan.sizes:
        limits.append(run_tests(plan, every, every, every[:size, 0]).next.most_wrong)
    added = np.diff(plan.sizes, prepend=0)
    wrong = np.random.default_rng(0).binomial(added, 0.05, (400_000, 4)).cumsum(axis=1)
    assert 0.04 < (wrong <= limits).any(axis=1).mean() <= 0.051


@pytest.mark.slow
def test_looking_after_every_batch_and_adding_every_round_keeps_the_promise(make_desk):
    broken = 0
    for seed in range(200):
        desk = make_desk(f"{seed}.jsonl", risk=lambda confidence: 0.0501, seed=seed)
        labelling, certified = desk.open(max_error=0.05, sample=135), False
        for number in range(3):
            if number and not certified:
                labelling.add_round()
            while not certified and len(batch := labelling.next()):
                labelling.answer({id_: desk.truth[id_] for id_ in batch.id})
                certified = labelling.recommendation.certified
        broken += certified
    print(f"{broken} of 200 trials broke the promise")
    assert broken <= 15
