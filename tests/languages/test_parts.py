"""A file in JavaScript, TypeScript, Go or Rust changes one definition at a time, and no other byte does."""

import textwrap

import pytest

from orbit.controller.sources import generated, losses
from orbit.core.records import Usage
from orbit.executor.reading.reader import read_reply
from orbit.languages.base import Change, Surroundings
from orbit.languages.kinds import document_for
from orbit.models.base import Reply
from orbit.repo.index import Index

ALONE = Surroundings({})
JS = """\
// Money.
import { round } from "./math.js";

const RATE = 2;

/** Doubles. */
export function twice(n) {
  return n * RATE;
}

export const half = (n) => n / RATE;

export class Cart extends Base {
  items = [];

  get size() {
    return this.items.length;
  }

  add(item) {
    this.items.push(item);
  }
}

export default {
  name: "cart",
  make() {
    return new Cart();
  },
};
"""
GO = """\
package cart

import (
\t"fmt"
\t"strings"
)

type Cart struct {
\titems []string
}

// Show lists the items.
func (c *Cart) Show() string {
\treturn strings.Join(c.items, ",")
}

func Hello() {
\tfmt.Println(`a
  b`)
}
"""
RUST = """\
use std::fmt::{self, Write};

pub struct Cart(u8);

impl Cart {
    #[inline]
    pub fn size(&self) -> u8 {
        self.0
    }
}

impl fmt::Display for Cart {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('a')
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes() {
        assert_eq!(super::Cart(1).size(), 2);
    }
}
"""
SOURCES = {"cart.js": JS, "cart.ts": JS, "cart.go": GO, "cart.rs": RUST}


def answer(document, asked, code):
    ids = [hole.id for hole in document.holes if hole.id.name == asked]
    reply = Reply(f"```\n{textwrap.dedent(code).strip()}\n```", "", "stop", Usage())
    harvest = read_reply(reply, document, ids, ALONE)
    version = generated(document, {fill.hole: fill for fill in harvest.fills})
    return version, [x.message for x in (*harvest.problems, *document.validate(version.rendered, ALONE))]


def edited(path, asked, code, *, source=None, edit=()):
    content = (source or SOURCES[path]).encode()
    version, problems = answer(document_for(path, "", None, change=Change(content, edit)), asked, code)
    assert (problems, list(losses(version))) == ([], [])
    return version.content.decode()


@pytest.mark.parametrize(
    ("path", "names"),
    [
        ("cart.js", "RATE twice half Cart Cart.items Cart.size Cart.add default make"),
        ("cart.go", "Cart Cart.Show Hello"),
        ("cart.rs", "Cart Cart.size Cart.Display Cart.fmt"),
    ],
)
def test_each_definition_is_a_hole_but_a_test_among_the_code(path, names):
    document = document_for(path, "", None, change=Change(SOURCES[path].encode()))
    assert [hole.id.name for hole in document.holes] == [*names.split(), "<new>"]


@pytest.mark.parametrize("saved", [str, lambda x: "\ufeff" + x.replace("\n", "\r\n"), str.rstrip])
@pytest.mark.parametrize(
    ("path", "asked", "code", "old", "new"),
    [
        ("cart.js", "twice", "export function twice(n) {\n  return n + n;\n}", "n * RATE", "n + n"),
        ("cart.ts", "half", "export const half = (n) => n >> 1;", "n / RATE", "n >> 1"),
        ("cart.js", "Cart.add", "add(item) {\n  this.items.pop();\n}", "push(item)", "pop()"),
        (
            "cart.ts",
            "Cart.add",
            "class Cart {\n  add(item) {\n    this.items.pop();\n  }\n}",
            "push(item)",
            "pop()",
        ),
        ("cart.js", "Cart.size", "get size() {\n  return 1;\n}", "this.items.length", "1"),
        ("cart.js", "make", "make() {\n  return null;\n}", "new Cart()", "null"),
        ("cart.js", "Cart.add", "export class Cart extends Other {\n}", "Base", "Other"),
        ("cart.go", "Hello", "func Hello() {\n    fmt.Print(`a\n  b`)\n}", "Println", "Print"),
        ("cart.rs", "Cart.size", "pub fn size(&self) -> u8 {\n    self.0 + 1\n}", "self.0", "self.0 + 1"),
        ("cart.rs", "Cart", "pub struct Cart(pub u8);", "Cart(u8)", "Cart(pub u8)"),
    ],
)
def test_only_the_change_differs(path, asked, code, old, new, saved):
    source = saved(SOURCES[path])
    assert edited(path, asked, code, source=source) == source.replace(old, new)


def test_imports_are_merged_and_a_helper_goes_above_its_user():
    code = """
        import { floor, round } from "./math.js";
        import fs from "node:fs";
        export const half = (n) => floor(n / TWO) + fs.x;
        const TWO = RATE;
    """
    expected = JS.replace(
        'round } from "./math.js";', 'round, floor } from "./math.js";\nimport fs from "node:fs";'
    )
    half = "const TWO = RATE;\n\nexport const half = (n) => floor(n / TWO) + fs.x;"
    assert edited("cart.js", "half", code) == expected.replace("export const half = (n) => n / RATE;", half)


def test_a_value_is_not_added_to_an_import_of_types():
    old = "import type { T } from './t'\n\nconst a = 1\n"
    new = edited("a.ts", "a", "import { U } from './t'\nconst a = U", source=old)
    assert new == "import type { T } from './t'\nimport { U } from './t'\n\nconst a = U\n"


def test_a_demo_does_not_reach_a_new_file():
    document = document_for("a.js", "", "function a() { ... }\n")
    version, _ = answer(document, "a", "function a() { return 1; }\nconsole.log(a());\nmodule.exports = a;")
    assert version.rendered.text == "function a() { return 1; }\n\nmodule.exports = a;\n"


def test_go_gets_the_imports_that_it_uses_and_no_others():
    code = 'import ("os"; "sort")\nfunc (c *Cart) Show() string {\n\treturn os.Args[0]\n}'
    expected = GO.replace('"strings"', '"os"').replace('strings.Join(c.items, ",")', "os.Args[0]")
    assert edited("cart.go", "Cart.Show", code) == expected


def test_rust_gets_new_members_and_traits_and_keeps_its_tests():
    code = """
        use std::fmt::Debug;
        impl Cart {
            pub fn empty() -> Self { Cart(0) }
        }
        impl Debug for Cart {
            fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result { Ok(()) }
        }
        #[cfg(test)]
        mod tests {
            #[test]
            fn sizes() {}
            #[test]
            fn more() {}
        }
    """
    text = edited("cart.rs", "Cart.empty", code, edit=("Cart.empty",))
    assert "{self, Write, Debug};" in text and "write_char" in text
    assert "    }\n\n    pub fn empty() -> Self { Cart(0) }\n}\n" in text
    assert text.endswith("{ Ok(()) }\n}\n\n" + RUST[RUST.index("#[cfg(test)]") :])


def test_a_definition_goes_only_when_the_reply_says_so():
    assert edited("cart.js", "twice", "// DELETE half") == JS.replace(
        "export const half = (n) => n / RATE;\n\n", ""
    )


@pytest.mark.parametrize(
    ("old", "reply"),
    [
        ("function a() {} function b() {}", "function a() {1}"),
        ("export default {\n  a() {},\n  b: () => 1,\n};", "export default {\n  a() {1},\n};"),
        (
            "(function () {\n  function a() {}\n  function b() {}\n})();",
            "(function () {\n  function a() {1}\n})();",
        ),
        ("const b = 1;\nfunction a() {}\n", "// DELETE b\nconst b = 1;\nfunction a() {b}"),
    ],
)
def test_what_a_reply_leaves_out_or_goes_on_to_use_stays(old, reply):
    body = reply.partition("a() ")[2][:3]
    assert edited("a.js", "a", reply, source=old) == old.replace("a() {}", f"a() {body}")


def test_a_script_is_written_whole_unless_a_name_is_given():
    script = b"const a = 1;\nif (a) {\n  console.log(a);\n}\n"
    assert [x.kind for x in document_for("run.js", "", None, change=Change(script)).holes] == ["file"]
    assert len(document_for("run.js", "", None, change=Change(script, ("a",))).holes) == 3


@pytest.mark.parametrize(
    ("path", "interface", "reply", "other"),
    [
        ("a.js", "export function a(n) { ... }\nexport function b();", "function a(n) { return n; }", "(m)"),
        (
            "a.go",
            "package a\nfunc a(n int) int\nfunc b() { ... }",
            "func a(n int) int { return n }",
            "(m int)",
        ),
        ("a.rs", "pub fn a(n: u8) -> u8 { todo!() }\nfn b() { ... }", "fn a(n: u8) -> u8 { n }", "(m: u8)"),
    ],
)
def test_the_open_functions_of_an_interface_are_holes_with_binding_signatures(path, interface, reply, other):
    document = document_for(path, "", interface)
    version, problems = answer(document, "a", reply)
    assert (problems, [hole.name for hole in version.open_holes]) == ([], ["b"])
    assert interface.partition("(")[0] + reply[reply.index("(") :] in version.rendered.text
    changed = reply[: reply.index("(")] + other + reply[reply.index(")") + 1 :]
    assert "must keep its signature" in answer(document, "a", changed)[1][0]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "src/use.ts": "import { Unit as U } from '@/types';\nexport function use(u: U) { return u; }",
                "src/types/index.ts": "export * from './unit.js';",
                "src/types/unit.ts": "export interface Unit { size: number }",
                "tsconfig.json": '{"compilerOptions": {/* aliases */ "paths": {"@/*": ["./src/*"]},}}',
            },
            ["src/types/unit.ts::Unit"],
        ),
        (
            {
                "test/use.js": "const parse = require('../');\nconst { A } = require('../a');\n"
                "function use(A2) { const local = A; return parse(local); }",
                "a.js": "exports.A = 1;\nexports.local = 2;",
                "index.js": "module.exports = function (text) {};",
            },
            ["a.js::A", "index.js::exports"],
        ),
        (
            {
                "app/use.go": 'package app\nimport "x.org/m/unit"\nfunc use() { limit := unit.Size + Max }',
                "app/more.go": "package app\nconst (\nMin = 0\nMax = 1\n)\nvar limit = 2",
                "unit/size.go": "package unit\nconst Size = 1",
                "go.mod": "module x.org/m\n",
            },
            ["unit/size.go::Size", "app/more.go::Max"],
        ),
        (
            {
                "tests/use.rs": "use my_crate::Unit;\nfn use_() { Unit::new(); }",
                "src/lib.rs": "mod unit;\npub use crate::unit::{Unit};",
                "src/unit.rs": "pub struct Unit;\nimpl Unit { pub fn new() {} }",
                "Cargo.toml": '[package]\nname = "my-crate"\n',
            },
            ["src/unit.rs::Unit", "src/unit.rs::Unit.new"],
        ),
    ],
)
def test_names_are_resolved_by_import(files, expected):
    index = Index(files)
    assert list(map(str, index.used_by(index.definitions(next(iter(files)))[-1]))) == expected


@pytest.mark.parametrize(
    ("asked", "old", "new"),
    [
        (
            "twice",
            "export function twice(n) {\n  return n * RATE;\n}",
            "function twice(n) {\n  return n + n;\n}",
        ),
        ("half", "export const half = (n) => n / RATE;", "const half = (n) => n >> 1;"),
        ("half", "export const half = (n) => n / RATE;", "async function half(n) {}"),
    ],
)
@pytest.mark.parametrize("path", ["cart.js", "cart.ts"])
def test_an_export_that_a_reply_leaves_out_is_put_back(path, asked, old, new):
    assert edited(path, asked, new) == JS.replace(old, f"export {new}")


def test_a_default_export_and_that_of_a_class_are_put_back_too():
    source = "/** One. */\nexport default function one() {\n  return 1;\n}\n"
    reply = source.replace("export default ", "").replace("1", "2")
    assert edited("a.js", "one", reply, source=source) == source.replace("1", "2")
    assert edited("cart.js", "Cart", "class Cart extends Basket {}") == JS.replace("Base", "Basket")


def test_a_name_that_a_reply_exports_in_a_list_is_not_exported_twice():
    text = edited("cart.js", "half", "const half = (n) => n >> 1;\nexport { half };")
    assert "export const half" not in text and "export { half };" in text


def test_an_export_that_a_reply_deletes_is_not_put_back():
    text = edited("cart.js", "half", "// DELETE exports.half\nconst half = (n) => n / RATE;")
    assert text == JS.replace("export const half", "const half")
