"""What check_modules.py finds in small crates."""

from pathlib import Path

import pytest
from check_modules import problems


def check(folder: Path, files: dict[str, str], crate: str = "sample") -> list[str]:
    """The problems of a crate whose root declares the modules `a`, `b` and `c`, unless `files` has another."""
    for name, text in {"lib.rs": "mod a; mod b; mod c;", **files}.items():
        path = folder / crate / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return list(problems(folder / crate))


def test_modules_may_use_each_other_in_one_direction(tmp_path: Path) -> None:
    assert check(tmp_path, {"a.rs": "use crate::{b::B, c};", "b.rs": "use crate::c::C;"}) == []


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("b.rs", "use crate::a::A;"),
        ("b.rs", "use crate::{c::{C, D}, a::A};"),
        ("b.rs", "fn f() { crate::a::f() }"),
        ("b.rs", "use super::a;"),
        ("b/mod.rs", "use super::a;"),
        ("b/inner.rs", "use super::super::a;"),
    ],
)
def test_a_cycle_is_found_and_its_files_named(tmp_path: Path, file: str, text: str) -> None:
    [problem] = check(tmp_path, {"a.rs": "use crate::b::B;", file: text})
    assert "has a cycle" in problem
    assert "src/a.rs" in problem
    assert f"src/{file}" in problem


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("b.rs", "// crate::a"),
        ("b.rs", 'const TEXT: &str = "crate::a";'),
        ("b.rs", "use crate::c::{a, C};"),
        ("b.rs", "mod tests { use crate::a; }"),
        ("b/inner.rs", "use super::a;"),
    ],
)
def test_what_only_looks_like_an_import_is_no_cycle(tmp_path: Path, file: str, text: str) -> None:
    assert check(tmp_path, {"a.rs": "use crate::b::B;", file: text}) == []


def test_a_cycle_may_be_long_and_go_through_a_name_that_the_root_exports(tmp_path: Path) -> None:
    files = {
        "lib.rs": "mod a; mod b; mod c; pub use a::{A, Other};",
        "a.rs": "use crate::b;",
        "b.rs": "use crate::c;",
        "c.rs": "use crate::A;",
    }
    [problem] = check(tmp_path, files)
    assert all(edge in problem for edge in ["a uses b", "b uses c", "c uses a"])


def test_a_connector_may_not_use_another(tmp_path: Path) -> None:
    [problem] = check(tmp_path, {"a/mod.rs": "use crate::b::B;"}, "flyball-connectors")
    assert "the connector `a` uses `b`" in problem


def test_a_connector_that_a_macro_declares_may_not_use_another(tmp_path: Path) -> None:
    files = {"lib.rs": "connectors! { a; b; }", "a/mod.rs": "use crate::b::B;", "b/mod.rs": ""}
    [problem] = check(tmp_path, files, "flyball-connectors")
    assert "the connector `a` uses `b`" in problem
