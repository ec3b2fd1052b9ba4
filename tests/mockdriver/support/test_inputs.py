import pytest
import yaml

from mockdriver.support.durations import parse_duration
from mockdriver.support.inputs import InputError, load_yaml

YAML = "pin: 0755\nflags: [no, 1.10, 'null', ~]\nnote: é😀\n"
JSON = '{\n\t"pin": "0755",\n\t"flags": ["no", 1.10, "null", null],\n\t"note": "é\\ud83d\\ude00"\n}'
VALUE = {"pin": "0755", "flags": ["no", "1.10", "null", None], "note": "é😀"}


@pytest.fixture(params=["libyaml", "python"])
def load(request, tmp_path, monkeypatch):
    if request.param == "python":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)

    def load(content):
        (tmp_path / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_yaml(tmp_path / "f", "secrets file")

    return load


@pytest.mark.parametrize("text", [YAML, JSON], ids=["yaml", "json"])
def test_files_as_people_save_them(load, text):
    for encoding in (
        "utf-8",
        "utf-8-sig",
        "utf-16",
        "utf-16-le",
        "utf-16-be",
        "utf-32",
        "utf-32-be",
    ):
        for newline in ("\n", "\r\n", "\r"):
            assert load(text.replace("\n", newline).encode(encoding)) == VALUE


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("", None),
        ("# nothing\n", None),
        ("---\na:\n---\n", {"a": None}),
        ('{"a": true, "b": 1e3, "c": "x: [\\"]"}', {"a": "true", "b": "1e3", "c": 'x: ["]'}),
        ('{"' + "k" * 2000 + '"\n:"\x7f\x85\u2028\\/"}', {"k" * 2000: "\x7f\x85\u2028/"}),
        ('{"<<":null,"// a":[-1,{}]}', {"<<": None, "// a": ["-1", {}]}),
        ("[&x 1, *x, &x 2, *x]", ["1", "1", "2", "2"]),
        ("a: !!str null", {"a": "null"}),
        ("- &x {k: 1, j: 2}\n- {k: 3, <<: *x}", [{"k": "1", "j": "2"}, {"k": "3", "j": "2"}]),
    ],
)
def test_values(load, text, value):
    assert load(text) == value


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40))
BAD = [
    ("a: hunter2\nb: x\na: hunter2", "line 3: duplicate key 'a', first given on line 1"),
    ('{"a": "hunter2",\n"a": 2}', "line 2: duplicate key 'a'"),
    ("{pw:hunter2, pw:hunter2}", "line 1: duplicate key 'pw:...'"),
    ('a: x\nb: "hunter2', "line 2: not valid YAML"),
    ("a: *hunter2", "line 1: an unknown alias"),
    ("a: &hunter2", "quote a value that starts with &"),
    ("a: !hunter2", "quote a value that starts with !"),
    ("a: &x [*x]", "deeper than the limit of 32"),
    ("a:\n\tb: hunter2", "not tabs"),
    ("```yaml\na: hunter2\n```", "Markdown fence"),
    ("a: x\nb:\xa0hunter2\nc: x", "no-break space"),
    ('{\n// pw: hunter2\n"a": 1}', "a comment starts with #"),
    ('{"b": 1, /* note */ "a": "hunter2"}', "a comment starts with #"),
    ('// note\n{\n"a": "hunter2"}', "a comment starts with #"),
    ("a: x\n---\nb: hunter2", "line 3: a second document"),
    ("[hunter2]: x", "a key must be text"),
    ('{"a": "\\ud800"}', "escape"),
    ("a: x\nb: hunter2\x07", "line 2: a control character"),
    (b"a: x\nb: hunter2\xe9", "line 2: not UTF-8 text"),
    ("[" * 200_000, "deeper than the limit of 32"),
    ("[" * 40 + "]" * 40, "deeper than the limit of 32"),
    (DEEP_ALIASES, "deeper than the limit of 32"),
    (LAUGHS, "limit of 100,000 values"),
    ("#" * (2**20 + 1), "limit of 1 MiB"),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=[message for _, message in BAD])
def test_errors_name_the_place_and_never_the_value(load, tmp_path, content, message):
    with pytest.raises(InputError) as refused:
        load(content)
    assert str(refused.value).startswith(f"secrets file {tmp_path}/f")
    assert message in str(refused.value)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(("name", "reason"), [("absent", "No such file"), ("", "Is a directory")])
def test_what_cannot_be_read(tmp_path, name, reason):
    with pytest.raises(InputError, match=f"cannot read file {tmp_path / name}: {reason}"):
        load_yaml(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("200ms", 0.2), ("1m30s", 90), ("1.5h", 5400), (" 2 S", 2), ("0", 0), ("5µs", 5e-6)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "-1s", "1d", "s", "1m30", "1,5s", "9999999h"])
def test_what_is_not_a_duration(text):
    with pytest.raises(InputError, match=r"not a duration|limit of a year"):
        parse_duration(text)
