from pathlib import Path


def test_the_manual_names_what_a_user_needs():
    text = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    assert [word for word in ["python -m calc", "--digits", "sqrt", "ceil", "ans"] if word not in text] == []
