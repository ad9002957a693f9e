import pytest

from tests.support.shop import DOUBLE, HALVE, WRONG_HALVE, stock

pytestmark = pytest.mark.slow


def test_a_hint_reopens_one_failed_file_and_frees_its_dependents(project):
    stock(project, price=DOUBLE + WRONG_HALVE, label="def label(name):\n    return name\n")
    assert project.build("--max-attempts", "1").code == 1
    project.replies["shop/price.py"] = HALVE
    outcome = project.orbit("retry", "shop/price.py", "--out", "out", "--hint", "Divide by two.", "--json")
    assert outcome.states == {
        "shop/price.py": "unverified",
        "shop/cart.py": "unverified",
        "shop/label.py": "failed",
    }
    assert outcome.asked == [("shop/price.py", "halve"), ("shop/cart.py", "total")]
    assert ["Divide by two." in seen.prompt for seen in outcome.requests] == [True, False]


def test_a_built_file_is_asked_for_again_and_kept_if_the_answer_fails(project):
    stock(project).build("--max-attempts", "1")
    before = project.read("shop/price.py")
    project.replies["shop/price.py"] = WRONG_HALVE
    retry = ["retry", "out/shop/price.py", "--out", "out", "--hint", "Shift bits in `halve`.", "--json"]
    assert project.orbit(*retry).code == 1
    assert project.read("shop/price.py") == before

    assert project.orbit("resume", "out").requests == []
    project.replies["shop/price.py"] = "def halve(cents):\n    return cents >> 1\n"
    outcome = project.orbit(*retry)
    assert (outcome.code, outcome.asked) == (0, [("shop/price.py", "halve")])
    assert "cents // 2" in outcome.requests[0].prompt
    assert project.read("shop/price.py") == before.replace("// 2", ">> 1")


def test_another_model_holds_for_that_run_alone(project):
    stock(project, price=DOUBLE + WRONG_HALVE).build("--max-attempts", "1")
    retried = project.orbit("retry", "shop/price.py", "--out", "out", "--model", "larger")
    assert {seen.body["model"] for seen in retried.requests} == {"larger"}
    assert "larger" not in {seen.body["model"] for seen in project.orbit("resume", "out").requests}


def test_a_wrong_path_and_a_users_file_are_refused(project):
    stock(project).build()
    wrong = project.orbit("retry", "shop/prize.py", "--out", "out")
    assert wrong.code == 2 and 'Did you mean "shop/price.py"' in wrong.stderr
    mine = project.read("shop/price.py") + "# mine\n"
    project.write("out/shop/price.py", mine)
    refused = project.orbit("retry", "shop/price.py", "--out", "out")
    assert refused.code == 2 and "--force" in refused.stderr
    assert project.read("shop/price.py") == mine
