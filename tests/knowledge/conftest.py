import pytest


@pytest.fixture
def kb(tmp_path):
    return tmp_path / "kb.db"
