"""`orbit fix` and edits by name in JavaScript, Go and Rust, under their real toolchains."""

import shutil

import pytest

from orbit.models.tokens import TokenCounter
from tests.support import wire
from tests.support.server import MODEL

JS = {
    "package.json": '{"scripts": {"test": "node --test"}}',
    "rates.js": "exports.rate = function () {\n  return 3;\n};\n\nexports.far = () => 'far away';\n",
    "money.js": "const { rate } = require('./rates');\n\nfunction idle() {\n  return 'not used';\n}\n\n"
    "function twice(n) {\n  return n * rate();\n}\n\nmodule.exports = { idle, twice };\n",
    "test/money.test.js": "const test = require('node:test');\nconst { twice } = require('../money');\n"
    "test('doubles', () => {\n  const given = 21;\n  require('node:assert').equal(twice(given), 42);\n});\n",
}
GO = {
    "go.mod": "module demo\n\ngo 1.21\n",
    "rates.go": "package demo\n\nfunc rate() int {\n\treturn 3\n}\n\n"
    'func far() string { return "far away" }\n',
    "money.go": 'package demo\n\nfunc Idle() string {\n\treturn "not used"\n}\n\n'
    "func twice(n int) int {\n\treturn n * rate()\n}\n",
    "money_test.go": 'package demo\n\nimport "testing"\n\nfunc TestDoubles(t *testing.T) {\n\tgiven := 21\n'
    '\tif twice(given) != 42 {\n\t\tt.Fatal("not 42")\n\t}\n}\n',
}
RUST = {
    "Cargo.toml": '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/rates.rs": 'pub fn rate() -> u8 {\n    3\n}\n\npub fn far() -> &\'static str { "far away" }\n',
    "src/lib.rs": 'pub mod rates;\n\npub fn idle() -> &\'static str {\n    "not used"\n}\n\n'
    "pub fn twice(n: u8) -> u8 {\n    n * rates::rate()\n}\n\n"
    "#[cfg(test)]\nmod tests {\n    use super::*;\n\n    #[test]\n    fn doubles() {\n"
    "        let given = 21;\n        assert_eq!(twice(given), 42);\n    }\n}\n",
}


def case(program, *values):
    needed = pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
    return pytest.param(*values, marks=[needed, pytest.mark.slow], id=program)


def lay_out(project, files):
    for path, text in files.items():
        project.write(path, text)
    project.out = project.folder


@pytest.mark.parametrize(
    ("files", "guilty"),
    [case("npm", JS, "rates.js"), case("go", GO, "rates.go"), case("cargo", RUST, "src/rates.rs")],
)
def test_fix_shows_the_test_and_the_function_and_follows_a_need_to_another_file(project, files, guilty):
    lay_out(project, files)
    project.server.kind, project.server.pages = "llama", wire.pages("llama", 16384)
    mended = files[guilty].rpartition("\n\n")[0].replace("3", "2")
    project.server.answer = lambda seen: f"{mended if seen.task == guilty else '// NEED rate'}\n```"
    fixed = project.orbit(
        "fix", "--base-url", project.server.url, "--model", MODEL, "--json", "--max-attempts=2"
    )
    assert fixed.json["status"] == "built" and fixed.states[guilty] == "built", fixed.stderr
    assert {path: project.read(path) for path in files} == files | {guilty: files[guilty].replace("3", "2")}
    assert [seen.functions for seen in fixed.requests] == [["twice"], ["rate"]]
    assert "given" in fixed.requests[0].prompt and fixed.requests[0].prefill.startswith("```")
    unrun = [text for seen in fixed.requests for text in ("not used", "far away") if text in seen.prompt]
    assert not unrun or guilty.endswith(".rs")  # cargo has no coverage that would clear them


@pytest.mark.parametrize(
    ("files", "path", "name", "check"),
    [case("npm", JS, "money.js", "idle", "npm test"), case("go", GO, "money.go", "Idle", "go test ./...")],
)
def test_a_function_that_no_passing_test_ran_is_not_built(project, files, path, name, check):
    lay_out(project, {x: text.replace("return 3", "return 2") for x, text in files.items()})
    old = project.read(path)
    (project.folder / path).unlink()
    test = next(x for x in files if "test" in x)
    project.write(test, files[test].replace("twice(given)", "given * 2"))
    project.spec["given"], project.out = [x for x in files if x != path], project.folder / "out"
    project.add(path, reply=old, exports=[name], check=check)
    assert project.build().states == {path: "unverified"}


@pytest.mark.parametrize("files", [case("npm", JS)])
def test_a_function_that_comes_back_unchanged_does_not_put_the_blame_on_the_list_of_exports(project, files):
    twice = "function twice(n) {\n  return n * 3;\n}\n"
    lay_out(project, files | {"money.js": f"{twice}\nmodule.exports = {{ twice }};\n"})
    project.replies["money.js"] = [twice, twice.replace("3", "2")]
    fixed = project.orbit("fix", "--base-url", project.server.url, "--model", MODEL)
    assert fixed.code == 0 and [seen.functions for seen in fixed.requests] == [["twice"], ["twice"]]


@pytest.mark.parametrize("files", [case("npm", JS)])
def test_a_crash_that_leaves_no_trace_is_blamed_on_code_before_the_list_of_exports(project, files):
    twice = "function twice(n) {\n  const doubled = n * 2;\n  process.abort();\n  return doubled;\n}\n"
    lay_out(project, files | {"money.js": f"{twice}\nmodule.exports = {{ twice }};\n"})
    project.replies["money.js"] = twice.replace("  process.abort();\n", "")
    fixed = project.orbit("fix", "--base-url", project.server.url, "--model", MODEL, "--file", "money.js")
    assert fixed.code == 0 and [seen.functions for seen in fixed.requests] == [["twice"]]
    assert ": 0x" not in fixed.requests[0].prompt


@pytest.mark.parametrize("files", [case("npm", JS)])
def test_a_suspect_is_shown_with_its_comment_as_a_python_one_is_with_its_docstring(project, files):
    comment = "/**\n * The rate.\n *\n * It is never more than two.\n * @returns {number}\n */\n"
    lay_out(project, files | {"rates.js": comment + files["rates.js"]})
    project.replies = {
        "money.js": "// NEED rate",
        "rates.js": "exports.rate = function () {\n  return 2;\n};",
    }
    fixed = project.orbit("fix", "--base-url", project.server.url, "--model", MODEL)
    assert fixed.requests[0].functions == ["twice"] and comment in fixed.requests[0].prompt


@pytest.mark.parametrize("files", [case("npm", JS)])
def test_one_function_of_3000_lines_costs_what_it_is_worth(project, files):
    filler = "".join(
        f"function f{n}(x) {{\n  const y = x + {n};\n  return y * y;\n}}\n\n" for n in range(600)
    )
    for path, text in (files | {"money.js": filler + files["money.js"]}).items():
        project.write(f"out/{path}", text)
    project.spec["base"] = "out"
    reply = "function twice(n) {\n  return n * 2;\n}"
    project.add("money.js", reply=reply, purpose="Double it.", edit=["twice"], check="npm test")
    built = project.build()
    assert built.states == {"money.js": "built"}, built.stderr
    assert project.read("money.js") == filler + files["money.js"].replace("n * rate()", "n * 2")
    assert sum(TokenCounter().likely(seen.prompt + reply) for seen in built.requests) < 1000
    assert project.build().requests == []
