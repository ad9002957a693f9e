from pathlib import Path

import pytest


@pytest.fixture
def root():
    return Path(__file__).parents[1]


@pytest.fixture
def export(root):
    return (root / "data/export.html").read_text(encoding="utf-8")


@pytest.fixture
def database(tmp_path):
    return tmp_path / "test.db"
