import random
from collections import Counter

from orbit.core.records import Round
from orbit.memory.policy import NO_HISTORY, WAYS, Experience, Tally, first_try, retry, way_of

FIRST = Round("L0", first_try(), "a", unchanged=False)


def known(**counts):
    """For each way: solved, asked, and the tokens of one ask."""
    return Experience({way: Tally(n, n, solved, n * each) for way, (solved, n, each) in counts.items()})


def moves(experience=NO_HISTORY, allowed=WAYS, rounds=6, samples=1, unchanged=False):
    history = [FIRST]
    for _ in range(rounds):
        history.append(Round("L1.0", retry(history, experience, allowed, samples), "a", unchanged))
    return [past.move for past in history[1:]]


def ways(*arguments, **more):
    return " ".join(map(way_of, moves(*arguments, **more)))


def live(chances, costs, files, seed, tallies):
    """Retry files that failed at first, with these chances of success. Counts their first retries."""
    luck, openings = random.Random(seed), []
    for _ in range(files):
        history = [FIRST]
        while history[-1].signature and len(history) < 13:
            move = retry(history, Experience(tallies))
            way = way_of(move)
            solved, old = luck.random() < chances[way], tallies.get(way, Tally())
            tallies[way] = Tally(old.rounds + 1, old.asked + 1, old.solved + solved, old.tokens + costs[way])
            history.append(Round("L1.0", move, "" if solved else "a", unchanged=False))
        openings.append(way_of(history[1].move))
    return Counter(openings)


def test_two_rounds_of_feedback_then_fresh_samples_that_alternate():
    assert ways() == "feedback feedback function whole function whole"
    assert [move.think for move in moves(rounds=3)] == [False, True, False]


def test_feedback_is_left_at_once_when_the_code_comes_back_unchanged():
    assert ways(rounds=3, unchanged=True) == "feedback function whole"


def test_several_samples_with_the_error_count_for_its_two_rounds():
    assert ways(samples=4) == "feedback function whole function whole feedback"
    assert [move.samples for move in moves(samples=4)] == [2, 4, 4, 4, 4, 1]


def test_the_error_is_shown_again_when_fresh_samples_keep_missing():
    assert ways(rounds=7).split()[-1] == "feedback"


def test_samples_that_repeat_get_hotter():
    fresh = moves(allowed=["function"], rounds=5, unchanged=True)
    assert [move.temperature for move in fresh] == [0.7, 0.8, 0.9, 1.0, 1.0]


def test_a_new_failure_is_shown_its_error():
    missed = [FIRST, *(Round("L1.0", move, "a", unchanged=False) for move in moves(rounds=3))]
    assert not retry(missed).feedback
    assert retry([*missed, Round("L1.0", retry(missed), "", unchanged=False)]).feedback
    assert retry([*missed, Round("L1.0", retry(missed), "b", unchanged=False, mended=True)]).feedback


def test_a_fixed_policy_keeps_to_its_moves():
    for way in WAYS:
        assert ways(NO_HISTORY, [way], 3) == " ".join([way] * 3)
    assert [first_try(allowed=[way]).whole for way in WAYS] == [True, False, True]


def test_feedback_that_does_not_pay_becomes_a_last_resort():
    experience = known(feedback=(0, 20, 550), function=(4, 20, 270), whole=(4, 20, 300))
    assert ways(experience) == "function whole function whole function whole"
    assert experience.better_retry == "fresh"


def test_one_miss_changes_nothing():
    assert ways(known(feedback=(0, 1, 500)), rounds=3) == ways(rounds=3)


def test_a_few_hopeless_files_do_not_count_against_feedback():
    experience = known(feedback=(0, 9, 1500), function=(0, 14, 900), whole=(0, 13, 1000))
    assert ways(experience) == ways() and experience.better_retry is None


def test_feedback_that_pays_gets_more_rounds():
    experience = known(feedback=(10, 20, 550), function=(0, 10, 270), whole=(0, 10, 300))
    assert ways(experience, rounds=4) == "feedback feedback feedback feedback"
    assert "function" in ways(experience, rounds=8)
    assert experience.better_retry == "feedback"


def test_the_better_ask_gets_most_fresh_samples():
    experience = known(feedback=(0, 20, 550), function=(12, 20, 270), whole=(2, 20, 300))
    assert Counter(ways(experience).split()) == {"function": 5, "whole": 1}
    assert experience.better_ask == "function"


def test_a_strong_model_keeps_its_feedback_through_chance():
    chances = {"feedback": 0.5, "whole": 0.2, "function": 0.2}
    costs = {"feedback": 1500, "whole": 1000, "function": 900}
    openings = sum((live(chances, costs, 50, seed, {}) for seed in range(100)), Counter())
    assert openings["feedback"] > 0.8 * openings.total()


def test_a_move_that_fell_behind_can_come_back():
    tallies, costs = {}, dict.fromkeys(WAYS, 500)
    before = live({"feedback": 0, "whole": 0.3, "function": 0.3}, costs, 30, 0, tallies)
    live({"feedback": 0.9, "whole": 0.1, "function": 0.1}, costs, 60, 0, tallies)
    after = live({"feedback": 0.9, "whole": 0.1, "function": 0.1}, costs, 20, 0, tallies)
    assert before["feedback"] < 15
    assert after == {"feedback": 20}
