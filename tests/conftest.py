import os

import pytest

from tests.support.project import Project


@pytest.fixture(autouse=True)
def _isolated_settings(monkeypatch, tmp_path_factory):
    """No test reads the developer's settings, or finds the model servers that they run."""
    for name in list(os.environ):
        if name.startswith("ORBIT_") and not name.startswith(("ORBIT_TEST_", "ORBIT_CACHE_DIR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ORBIT_DISCOVER", "")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path / "my project") as made:
        yield made
