"""A secret is found in each spelling, and so is each field of a file that is a secret."""

import html
import json
import shlex
from urllib.parse import quote, quote_plus

import pytest
from google.protobuf import text_encoding
from hypothesis import given, settings
from hypothesis import strategies as st

from mockdriver.protocol.redact import scrub, shown_mount_flag

SPELLINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: json.dumps(text).replace("<", "\\u003c").replace("/", "\\/"),
    lambda text: text_encoding.CEscape(text.encode(), False),
    lambda text: json.dumps(text_encoding.CEscape(text.encode(), False)),
    lambda text: repr(text.encode()),
    lambda text: text.replace("'", "''"),
    html.escape,
    shlex.quote,
    quote,
    quote_plus,
]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text("aZ7 '\"\\\n\t<>&%+/=é€😀\x01", min_size=1, max_size=12))
def test_any_spelling(middle):
    secret = f"QQ{middle}WW"
    for spell in SPELLINGS:
        left = scrub(f"got {spell(secret)}.", [secret])
        assert left.startswith("got ")
        assert "QQ" not in left
        assert "WW" not in left


@pytest.mark.parametrize(
    "secret",
    [
        '{"region": "north-1", "auth": {"users": [{"pw": "hunt:er2"}]}}',
        '{"region": "north-1", "file": "{\\"pw\\": \\"hunt:er2\\"}"}',
        '[Global]\r\nregion = north-1\r\npassword = "hunt:er2"\r\n',
        "clouds:\n  region: north-1\n  pw: hunt:er2\n",
        "region=north-1,pw=hunt:er2,a=b",
        "url: https://me:hunt%3Aer2@north-1/x\n",
        "https://north-1/x?a=b&pw=hunt%3Aer2",
        "<a><region>north-1</region><pw>hunt:er2</pw></a>",
        "Bearer hunt:er2",
    ],
)
def test_one_field_of_a_file(secret):
    assert scrub("pw hunt:er2 is refused", [secret]) == "pw <redacted> is refused"


@pytest.mark.parametrize(
    ("flag", "shown"),
    [
        ("ro,noatime,vers=4.1", "ro,noatime,vers=4.1"),
        ("ro,auth=hunter,2", "ro,auth=<redacted>"),
        ('context="a,B"', 'context="a,B"'),
        ("pwd=hunter", "pwd=<redacted>"),
        ("hunter", "<redacted>"),
        ("aHVudGVyMg==", "<redacted>"),
    ],
)
def test_mount_flags(flag, shown):
    assert shown_mount_flag(flag) == shown
    assert shown_mount_flag(shown) == shown
