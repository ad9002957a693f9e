import pytest

from orbit.models import client
from tests.support.paying import Desk


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "FIRST_WAIT_S", 0.001)
    with Desk(tmp_path) as made:
        yield made
