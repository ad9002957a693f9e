from bookmarks.routes import router


def test_the_manual_names_the_command_and_every_endpoint(root):
    text = (root / "README.md").read_text(encoding="utf-8")
    endpoints = [f"{method} {route.path}" for route in router.routes for method in route.methods]
    assert [phrase for phrase in ["bookmarks.app:create_app", *endpoints] if phrase not in text] == []
