import pickle

import pytest

from conformance.errors import UsageError
from conformance.run.options import OPTIONS
from conformance.run.settings import Settings
from conformance.run.values import read_option


@pytest.mark.parametrize(
    ("key", "given", "value"),
    [
        ("volume_size", None, 2**30),
        ("call_timeout", "1m30s", 90),
        ("profile", "Strict", "strict"),
        ("command", None, ()),
        ("hook", ["detach=a 'b c'"], {"detach": ("a", "b c")}),
        ("label", [" note = two\nlines"], {"note": " two\nlines"}),
    ],
)
def test_a_value_gets_its_type(key, given, value):
    assert read_option(key, given) == value


@pytest.mark.parametrize(
    ("key", "given", "complaint"),
    [
        ("label", ["commit"], "--label takes KEY=VALUE"),
        ("label", [" =x"], "--label takes KEY=VALUE"),
        ("label", ["a=1", "a=2"], "--label a is given twice"),
        ("label", ["a=caf\udce9"], "--label a: it is not UTF-8"),
        ("label", ["caf\udce9=a"], "--label: it is not UTF-8"),
        ("node_id", ["caf\udce9"], "--node-id: it is not UTF-8"),
        ("command", "''", "--command: it has no command"),
        ("time_scale", "nan", "from 0.1 to 100"),
    ],
)
def test_a_wrong_value_names_its_option(key, given, complaint):
    with pytest.raises(UsageError, match=complaint):
        read_option(key, given)


def test_the_table_names_only_options_that_exist_and_its_defaults_reach_a_worker():
    for option in OPTIONS.values():
        assert {*option.requires, *option.excludes} <= OPTIONS.keys()
    settings = Settings.parse({})
    assert pickle.loads(pickle.dumps(settings)) == settings
