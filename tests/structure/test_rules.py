"""Shows that each rule can fail: `python3 -m unittest discover -s tests/structure -t tests`."""

import tempfile
import unittest
from pathlib import Path

from structure.workspace import faults

CRATES = {"scan": "photic-scan", "txlog": "photic-txlog", "hosts/cli": "photic-cli"}


def check(files: dict[str, str]) -> list[str]:
    """The faults of a small workspace, with `files` appended to its own."""
    own = {f"{folder}/Cargo.toml": f'[package]\nname = "{n}"\n' for folder, n in CRATES.items()}
    own["Cargo.toml"] = f'[package]\nname = "photic"\n[workspace]\nmembers = {list(CRATES)}\n'
    with tempfile.TemporaryDirectory() as folder:
        for name in own | files:
            file = Path(folder, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(own.get(name, "") + files.get(name, ""))
        return faults(Path(folder))


def headings(files: dict[str, str]) -> list[str]:
    return [fault.splitlines()[0] for fault in check(files)]


def with_b(text: str) -> dict[str, str]:
    """A crate in which `a` imports `b`, and `b` holds `text`."""
    return {
        "src/lib.rs": "mod a; mod b; pub use a::{A as Renamed, inner::*}; pub use std::fmt;",
        "src/a/mod.rs": "pub mod inner;\nuse crate::b::B;\npub struct A; define!(Made);",
        "src/a/inner.rs": "pub fn deep() {} #[macro_export] macro_rules! exported { () => {} }",
        "src/b.rs": f"pub struct B;\n{text}",
    }


class Circles(unittest.TestCase):
    def test_a_circle_is_shown_with_its_imports(self) -> None:
        expected = (
            "Circle in photic: a -> b -> a\n"
            "    src/a/mod.rs:2 crate::b::B (src/b.rs)\n"
            "    src/b.rs:2 crate::Renamed (src/a/mod.rs)"
        )
        self.assertEqual(check(with_b("use crate::Renamed;")), [expected])

    def test_every_spelling_of_an_import_is_followed(self) -> None:
        for text in [
            "use super::a::A;",
            "use crate::{fmt, a::{self as other, inner::{deep}}};",
            "use crate::a::*;",
            "use crate::deep;",
            "use crate::a::Made;",
            "fn f() { crate::exported!() }",
            "fn f() { crate::a::inner::deep::<u8>() }",
            "fn f<'x>(_: &'x u8) { '\"'; self::super::Renamed::new(); '\"'; }",
            "mod inline { use super::super::a::A; }",
            "macro_rules! m { () => { $crate::a::A } }",
            "#[cfg(test)] mod tests { } use crate::a::A;",
        ]:
            with self.subTest(text):
                self.assertEqual(headings(with_b(text)), ["Circle in photic: a -> b -> a"])

    def test_what_is_no_import_makes_no_circle(self) -> None:
        for text in [
            "use crate::fmt;",
            "pub(in crate::a) struct Visible;",
            "/// [`crate::a::A`]\n/* use crate::a::A; */",
            'const S: [&str; 2] = ["\\" crate::a::A", r#"" crate::a::A"#];',
            "#[cfg(test)] mod tests { use crate::a::A; }",
            "use other::a::A; pub(crate) fn f() { other::a::g() }",
        ]:
            with self.subTest(text):
                self.assertEqual(check(with_b(text)), [])

    def test_a_child_may_not_import_from_its_parent(self) -> None:
        files = with_b("") | {"src/a/inner.rs": "use super::A;"}
        self.assertEqual(headings(files), ["Modules of photic::a import from their parent"])

    def test_a_circle_of_three(self) -> None:
        files = {f"src/{a}.rs": f"fn f() {{ crate::{b}::f() }}" for a, b in ("ab", "bc", "ca")}
        files["src/main.rs"] = "mod a; mod b; mod c;"
        self.assertEqual(headings(files), ["Circle in photic: a -> b -> c -> a"])

    def test_python_modules(self) -> None:
        files = {
            "hosts/cli/python/p/__init__.py": "from p.a import A",
            "hosts/cli/python/p/a.py": "from p import b",
            "hosts/cli/python/p/b.py": "import os",
        }
        self.assertEqual(check(files), [])
        files["hosts/cli/python/p/b.py"] = "def f():\n    from .a import A"
        self.assertEqual(headings(files), ["Circle in Python's p: a -> b -> a"])


class Crates(unittest.TestCase):
    def test_a_crate_depends_only_on_what_is_below_it(self) -> None:
        needs_log = "[dependencies]\nphotic-txlog.workspace = true"
        self.assertEqual(check({"hosts/cli/Cargo.toml": needs_log}), [])
        self.assertEqual(
            check({"scan/Cargo.toml": needs_log}),
            ["photic-scan depends on photic-txlog, which is not below it"],
        )

    def test_only_hosts_depend_on_datafusion(self) -> None:
        needs = '[target.unix.dev-dependencies]\ndf = { package = "datafusion-expr" }'
        self.assertEqual(check({"hosts/cli/Cargo.toml": needs}), [])
        self.assertEqual(
            check({"Cargo.toml": needs}),
            ["photic depends on datafusion-expr, but only hosts may depend on DataFusion"],
        )

    def test_hidden_items_are_counted_across_crates(self) -> None:
        item = "#[doc(hidden)] pub fn f() {} // #[doc(hidden)]\n"
        self.assertEqual(check({"src/lib.rs": item * 8, "scan/src/lib.rs": item * 7}), [])
        self.assertEqual(
            headings({"src/lib.rs": item * 8, "scan/src/lib.rs": item * 8}),
            ["16 items are doc(hidden), and at most 15 may be"],
        )
