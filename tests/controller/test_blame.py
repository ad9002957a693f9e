import pytest

from tests.support.shop import DOUBLE, HALVE, LUCKY_DOUBLE, TOTAL, stock

pytestmark = pytest.mark.slow

PROJECT_TEST = "from shop.price import double\n\ndef test_three():\n    assert double(3) == 6\n"


def test_a_project_test_reopens_a_function_in_an_accepted_file(project):
    stock(
        project, price=[LUCKY_DOUBLE + HALVE, DOUBLE], cart="def total(prices):\n    return 2 * sum(prices)"
    )
    project.spec["tests"] = [project.write("tests/test_all.py", PROJECT_TEST)]
    built = project.build()
    assert built.code == 0
    assert built.asked[3:] == [("shop/price.py", "double")]
    assert "cents * 2" in project.read("shop/price.py")


def test_a_dependency_whose_tests_pass_is_doubted_once_its_dependent_is_exhausted(project):
    built = stock(project, price=[LUCKY_DOUBLE + HALVE, DOUBLE]).build()
    assert set(built.states.values()) == {"built"}
    *first, last = built.asked[3:]
    assert (set(first), last) == ({("shop/cart.py", "total")}, ("shop/price.py", "double"))


def test_a_repair_that_breaks_a_passing_test_is_not_kept(project):
    fits_the_cart_only = "def double(cents):\n    return 7\n"
    built = stock(project, price=[LUCKY_DOUBLE + HALVE, fits_the_cart_only]).build("--max-attempts", "3")
    assert built.code == 1
    assert built.states["shop/cart.py"] == "failed"
    assert "cents * cents" in project.read("shop/price.py")


def test_a_file_that_stays_guilty_is_taken_out_of_the_output_again(project):
    stock(project, price=LUCKY_DOUBLE + HALVE, cart="def total(prices):\n    return 2 * sum(prices)")
    project.spec["tests"] = [project.write("tests/test_all.py", PROJECT_TEST)]
    built = project.build("--max-attempts", "2")
    assert built.code == 1
    assert built.states == {
        "shop/price.py": "failed",
        "shop/cart.py": "blocked",
        "shop/label.py": "unverified",
    }
    assert built.task("shop/price.py")["failing_tests"] == ["tests/test_all.py::test_three"]
    assert [path.name for path in (project.out / "shop").iterdir()] == ["label.py"]


def test_bodies_from_different_replies_are_combined_before_asking_again(project):
    def reply(first, second):
        return f"def first():\n    return {first}\n\ndef second():\n    return {second}\n"

    test = "from pair import first, second\n\ndef test_both():\n    assert (first(), second()) == (1, 2)\n"
    project.add(
        "pair.py",
        "def first() -> int: ...\ndef second() -> int: ...",
        [reply(0, 0), reply(1, 9), reply(9, 2)],
        test,
    )
    built = project.build()
    assert (built.states, len(built.requests)) == ({"pair.py": "built"}, 3)


def test_the_real_signature_of_a_misused_library_name_is_in_the_feedback(project):
    built = stock(
        project, cart=["import math\n\ndef total(prices):\n    return 2 * math.fsumm(prices)", TOTAL]
    ).build()
    assert built.code == 0
    assert "fsum" in built.requests[-1].prompt.replace("fsumm", "")


def test_two_faults_behind_one_test_are_mended_one_after_the_other(project):
    test = "from pair import f, g\n\ndef test_both():\n    assert f() == 1\n    assert g() == 2\n"
    wrong = "def f():\n    return 0\n\ndef g():\n    return 0\n"
    replies = [wrong, "def f():\n    return 1", "def g():\n    return 2"]
    project.add("pair.py", "def f() -> int: ...\ndef g() -> int: ...", replies, test)
    built = project.build()
    assert (built.code, built.asked[1:]) == (0, [("pair.py", "f"), ("pair.py", "g")])


def test_generated_code_cannot_skip_its_own_test(project):
    test = "from pair import f, g\n\ndef test_f():\n    assert f()\n\ndef test_g():\n    assert g()\n"
    reply = "import unittest\n\ndef f():\n    return 1\n\ndef g():\n    raise unittest.SkipTest('later')\n"
    project.add("pair.py", "def f() -> int: ...\ndef g() -> int: ...", reply, test)
    assert project.build("--max-attempts", "1").states == {"pair.py": "failed"}
