from pathlib import Path

import pytest

from orbit.config import load_config, user_file
from orbit.errors import UsageError


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_config_path", lambda _: tmp_path / "home")


def refuse(_):
    return False


def test_flags_beat_variables_beat_the_project_beats_the_user(monkeypatch):
    def model(**flags):
        return load_config(flags, None, refuse).settings.models.local.model

    user_file().parent.mkdir()
    user_file().write_text('[models.local]\nmodel = "user"\ncontext_window = 4096')
    assert model() == "user"
    Path("orbit.toml").write_bytes(b'\xef\xbb\xbf[models.local]\r\nmodel = "project"\r\n')
    assert model() == "project"
    monkeypatch.setenv("ORBIT_MODEL", "variable")
    assert model(model=None) == "variable"
    assert model(model="flag") == "flag"
    assert load_config({}, None, refuse).settings.models.local.context_window == 4096


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[models.local]\nmodle = "x"', 'models.local.modle: unknown key "modle". Did you mean "model"?'),
        ("[sandbox]\ntimeout_s = -1", "sandbox.timeout_s: Input should be greater than 0"),
        ("[sandbox]\nbackend = none", "line 2"),
    ],
)
def test_a_bad_file_names_the_place(text, message):
    Path("orbit.toml").write_text(text)
    with pytest.raises(UsageError) as caught:
        load_config({}, None, refuse)
    assert message in str(caught.value)


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("ORBIT_CONTEXT_WINDOW", "big")
    with pytest.raises(UsageError, match="ORBIT_CONTEXT_WINDOW"):
        load_config({}, None, refuse)


@pytest.mark.parametrize(
    "text",
    [
        '[sandbox]\nbackend = "none"',
        '[sandbox]\nread = ["~"]',
        '[sandbox]\nenv = ["TOKEN"]',
        '[models.local]\napi_key_env = "TOKEN"',
        '[models.local]\nbase_url = "http://localhost@models.example"',
    ],
)
def test_a_project_file_that_widens_needs_a_yes_once_for_its_content(text):
    Path("orbit.toml").write_text(text)
    with pytest.raises(UsageError, match="--yes"):
        load_config({}, None, refuse)
    named = load_config({}, Path("orbit.toml"), refuse)
    assert load_config({}, None, lambda shown: text.split()[1] in shown) == named
    assert load_config({}, None, refuse) == named
    Path("orbit.toml").write_text(f"{text}\ntimeout_s = 99")
    with pytest.raises(UsageError, match="--yes"):
        load_config({}, None, refuse)
