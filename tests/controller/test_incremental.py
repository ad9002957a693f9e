import shutil

import pytest

from tests.support.shop import DOUBLE, HALVE, LUCKY_DOUBLE, PRICE, WRONG_HALVE, stock

pytestmark = pytest.mark.slow

TRIPLING = PRICE.replace("Twice", "Three times").replace("double(2)\n    4", "double(2)\n    6")
TRIPLE = "def double(cents):\n    return cents * 3\n"


def test_an_unchanged_build_needs_no_model_even_after_a_move(project):
    stock(project).build()
    project.server.others.clear()
    shutil.move(project.out, project.folder / "moved")
    again = project.build("--out", "moved")
    assert (again.code, again.requests, project.server.others) == (0, [], [])
    assert again.json["model"] == "scripted"

    (project.folder / "moved/shop/price.py").unlink()
    assert project.orbit("resume", "moved").requests == []
    assert "cents * 2" in (project.folder / "moved/shop/price.py").read_text()


def test_a_changed_function_is_the_only_one_regenerated_and_can_be_rolled_back(project):
    stock(project).build()
    before = project.read("shop/price.py")
    project.add(
        "shop/price.py", PRICE.replace("Half the", "Half of the"), "def halve(cents):\n    return cents >> 1"
    )
    project.build_arguments()
    plan = project.orbit("plan", "spec.json", "--out", "out").stdout
    assert "rebuild halve: its declaration changed" in plan
    assert "test again, after shop/price.py" in plan
    assert plan.count("up to date") == 1

    assert project.build().asked == [("shop/price.py", "halve")]
    assert "cents >> 1" in project.read("shop/price.py")

    assert project.orbit("rollback", "shop/price.py", "--out", "out").code == 0
    assert project.read("shop/price.py") == before
    assert project.orbit("rollback", "--out", "out").code == 0
    assert [path.name for path in project.out.iterdir()] == [".orbit"]
    assert set(project.orbit("status", "out", "--json").states.values()) == {"pending"}
    assert project.orbit("rollback", "--out", "out").code == 2


def test_a_dependent_is_regenerated_only_once_it_fails(project):
    stock(project).build()
    before = project.read("shop/price.py")
    project.add("shop/price.py", TRIPLING, TRIPLE)

    broken = project.build("--max-attempts", "1")
    assert broken.states == {
        "shop/price.py": "provisional",
        "shop/cart.py": "failed",
        "shop/label.py": "unverified",
    }
    assert project.read("shop/price.py") == before  # the new one would break the cart that is in the output

    project.replies["shop/cart.py"] = "def total(prices):\n    return 2 * sum(prices)"
    mended = project.build()
    assert (mended.code, mended.asked) == (0, [("shop/cart.py", "total")])
    assert "cents * 3" in project.read("shop/price.py")


def test_a_changed_test_is_run_again(project):
    stock(project).build()
    project.write(
        "tests/test_shop_cart.py", "from shop.cart import total\n\ndef test_it():\n    assert total([]) == 1"
    )
    assert "the tests or given files changed" in project.orbit("plan", "spec.json", "--out", "out").stdout
    assert project.build("--max-attempts", "1").states["shop/cart.py"] == "failed"


def test_a_users_file_is_adopted_if_it_passes_and_left_if_it_fails(project):
    mine = f"# mine\n{DOUBLE}{HALVE}"
    project.write("out/shop/price.py", mine)
    built = stock(project).build()
    assert set(built.states.values()) == {"built"}
    assert "shop/price.py" not in [seen.task for seen in built.requests]
    assert project.read("shop/price.py") == mine

    project.write("out/shop/price.py", DOUBLE + WRONG_HALVE)
    refused = project.build()
    assert (refused.code, refused.requests) == (1, [])
    assert "--force" in refused.task("shop/price.py")["error"]
    assert project.read("shop/price.py") == DOUBLE + WRONG_HALVE

    assert project.build("--force").code == 0
    assert "cents // 2" in project.read("shop/price.py")
    project.orbit("rollback", "out")
    assert project.read("shop/price.py") == DOUBLE + WRONG_HALVE
    assert project.build().code == 1


def test_an_edit_that_breaks_a_dependent_is_blamed_and_costs_nothing(project):
    stock(project).build()
    project.write("out/shop/price.py", project.read("shop/price.py").replace("cents * 2", "cents * cents"))
    for built in (project.build(), project.build()):
        assert (built.states["shop/price.py"], built.requests) == ("failed", [])

    refused = project.orbit("rollback", "out")
    assert refused.code == 2
    assert "cents * cents" in project.read("shop/price.py")
    assert project.orbit("rollback", "out", "--force").code == 0
    assert "cents * cents" in next((project.out / ".orbit/replaced").rglob("price.py")).read_text()


def test_a_file_that_appears_during_the_build_is_not_replaced(project):
    def answer(seen):
        project.write("out/shop/label.py", "# typed meanwhile\n")
        return project.answer(seen)

    stock(project).server.answer = answer
    assert project.build().states["shop/label.py"] == "failed"
    assert project.read("shop/label.py") == "# typed meanwhile\n"


def test_the_best_attempt_can_be_finished_by_hand(project):
    failed = stock(project, price=DOUBLE + WRONG_HALVE).build("--max-attempts", "1")
    attempt = project.folder / failed.task("shop/price.py")["best_attempt"]
    attempt.write_text(attempt.read_text().replace("// 3", "// 2  # by hand"))
    assert "shop/price.py failed" in project.orbit("status", "out").stdout

    resumed = project.orbit("resume", "--json", cwd=project.out)
    assert (resumed.code, resumed.asked) == (0, [("shop/cart.py", "total")])
    assert "# by hand" in project.read("shop/price.py")
    assert not attempt.exists()


def test_only_does_not_break_a_dependent_that_is_in_the_output(project):
    stock(project).build()
    project.add("shop/price.py", PRICE.replace("Twice", "Two times"), LUCKY_DOUBLE)
    assert project.build("--only", "shop/price.py", "--max-attempts", "1").code == 1
    assert "cents * 2" in project.read("shop/price.py")


def test_a_body_is_reopened_when_a_name_that_it_uses_goes_away(project):
    lazy = "def untested():\n    from tools import spare\n    return spare()"
    project.add("tools.py", purpose="Tools.", reply="def spare():\n    return 1")
    project.add(
        "user.py", "def untested(): ...", [lazy, "def untested():\n    return 1"], depends_on="tools.py"
    )
    project.build()
    project.add("tools.py", purpose="Other tools.", reply="def other():\n    return 2")
    assert project.build().asked == [("tools.py",), ("user.py", "untested")]
    assert "spare" not in project.read("user.py")


def test_a_file_that_left_the_spec_cannot_hide_its_successor(project):
    project.add("m/__init__.py", "OLD = 1")
    project.add("other.py", "OLD = 1")
    project.build()
    project.spec["files"] = [{"path": "m.py", "interface": "NEW = 1"}]
    assert "other.py" in project.build().stderr
    assert {path.name for path in project.out.iterdir()} == {".orbit", "m.py", "other.py", "pyproject.toml"}


def test_resume_in_a_copy_of_the_project_uses_the_copy(project, tmp_path):
    project.add("m.py", "VALUE = 1")
    project.build()
    copy = shutil.copytree(project.folder, tmp_path / "copy")
    (copy / "spec.json").write_text((copy / "spec.json").read_text().replace("= 1", "= 2"))
    assert project.orbit("resume", copy / "out").code == 0
    assert (copy / "out/m.py").read_text() == "VALUE = 2\n"
