import pytest

from orbit.models import client


@pytest.fixture(autouse=True)
def no_discovery_and_short_waits(monkeypatch):
    monkeypatch.setenv("ORBIT_DISCOVER", "")
    monkeypatch.setattr(client, "FIRST_WAIT_S", 0.001)
