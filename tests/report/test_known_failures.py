import pytest

from conformance.errors import UsageError
from conformance.report.results import KnownFailure
from conformance.run.known_failures import load_known_failures


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_as_people_write_it(encoding, tmp_path):
    text = "# why\r\nBASE: no\r\nProp / a/B[1]: >\r\n  two\r\n  lines\r\nextra: 1.10\r\n"
    (tmp_path / "k").write_bytes(text.encode(encoding))
    expected = {"base": "no", "prop/a/B[1]": "two lines", "extra": "1.10"}
    assert load_known_failures(tmp_path / "k") == {k: KnownFailure(v) for k, v in expected.items()}


def test_the_long_form(tmp_path):
    (tmp_path / "k").write_text("base: {Reason: a race, Intermittent: True}\nprop: {reason: b}")
    expected = {"base": KnownFailure("a race", intermittent=True), "prop": KnownFailure("b")}
    assert load_known_failures(tmp_path / "k") == expected


@pytest.mark.parametrize("text", ["", "# all mended\n", "{}"])
def test_empty(text, tmp_path):
    (tmp_path / "k").write_text(text)
    assert load_known_failures(tmp_path / "k") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        ("base: x\nkeep-finalizer: x", "line 2: unknown rule .* did you mean 'keeps-finalizer'"),
        ("'*': x", "line 1: unknown rule"),
        ("base: x\nBase: y", "line 2: base is listed twice"),
        ("base:", "line 1: base needs a reason"),
        ("base: {case: x}", "rule/case: reason"),
        ("base: {reason: x, flaky: true}", "the key 'flaky'"),
        ("base: {reason: x, intermittent: often}", "true or false"),
        ("base/: x", "lacks a case"),
        ("- base", "rule: reason"),
        ("base: [", "not valid YAML"),
    ],
)
def test_mistake(text, message, tmp_path):
    if text is not None:
        (tmp_path / "known.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"known.yaml.*{message}"):
        load_known_failures(tmp_path / "known.yaml")
