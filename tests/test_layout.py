"""A contributor finds a module's tests by the rule in docs/architecture.md."""

from tests.support.running import ROOT


def test_each_source_folder_has_a_folder_of_tests():
    mirrors = {
        str(init.parent.relative_to(ROOT)).removeprefix("conformance").lstrip("/")
        for package in ("conformance", "mockdriver")
        for init in (ROOT / package).rglob("__init__.py")
        if len(list(init.parent.glob("*.py"))) > 1
    }
    untested = {name for name in mirrors if not any((ROOT / "tests" / name).glob("test_*.py"))}
    assert untested == {"reference"}  # The attacher suite is its test.
