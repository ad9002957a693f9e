import socket

from tests.support.shop import stock


def test_a_bad_spec_exits_2_before_any_request_or_write(project):
    stock(project).spec["test"] = []
    refused = project.build()
    assert (refused.code, refused.json["status"]) == (2, "invalid")
    assert 'unknown key "test". Did you mean "tests"?' in refused.stderr
    assert project.server.requests == project.server.others == []
    assert sorted(path.name for path in project.folder.iterdir()) == ["spec.json", "tests"]


def test_a_dead_server_exits_3_and_names_the_address(project):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        refused = stock(project).build("--base-url", f"http://{address}")
    assert refused.code == 3
    assert address in refused.stderr
    assert address in refused.json["error"]


def test_a_bad_flag_still_prints_json(project):
    refused = stock(project).build("--max-attempts", "0")
    assert refused.code == 2
    assert "--max-attempts" in refused.json["error"]


def test_a_link_cannot_lead_a_file_out_of_the_output_folder(project):
    (project.folder / "elsewhere").mkdir()
    project.out.mkdir()
    (project.out / "shop").symlink_to(project.folder / "elsewhere")
    refused = stock(project).build()
    assert (refused.code, refused.requests) == (2, [])
    assert list((project.folder / "elsewhere").iterdir()) == []


def test_plan_needs_no_model_and_writes_nothing(project):
    stock(project).build_arguments()
    plan = project.orbit("plan", "spec.json")
    assert plan.code == 0
    assert "1. shop/price.py\n   risk 1: size (2 holes) +0.5, 1 file waiting on it +0.5" in plan.stdout
    assert "depends on shop/price.py" in plan.stdout
    assert not (project.folder / "build").exists()


def test_config_shows_sources_and_masks_keys(project, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-secret")
    monkeypatch.setenv("ORBIT_MODEL", "coder")
    project.write(
        "orbit.toml", '[models.local]\napi_key_env = "MY_KEY"\nbase_url = "http://me:hunter2@localhost:1"'
    )
    shown = project.orbit("config").stdout
    rows = {line.split()[0]: line.split()[-1] for line in shown.splitlines()}
    assert rows["models.local.model"] == "ORBIT_MODEL"
    assert rows["models.local.api_key_env"] == "orbit.toml"
    assert rows["sandbox.timeout_s"] == "default"
    assert "sk-secret" not in shown
    assert "hunter2" not in shown
