"""What a report shows of a command, and that a shell can run it again."""

import os
import shlex
import subprocess

import pytest

from conformance.recording.commands import Masker

COMMANDS = {
    "env AWS_SECRET_ACCESS_KEY=hunter2 a": "env AWS_SECRET_ACCESS_KEY=... ...",
    "env CLOUD_AUTH='a hunter2' true": "env 'CLOUD_AUTH=...' true",
    "./d --api-key=hunter2 --access-key hunter2b": "./d --api-key=... --access-key ...",
    "./d --endpoint https://me:hunter2@host": "./d --endpoint ...",
    "./d controller hunter2 -phunter2 aHVudGVyMg==": "./d controller ... ... ...",
    "./d --user me:hunter2 --pwd=hunter2b --address=me:hunter2@a": (
        "./d --user ... --pwd=... --address=..."
    ),
    "./d --pin=4711 --token -hunter2": "./d --pin=... --token ...",
    """./d "--token=hunter2's" """: """./d "--token=..." """,
    "sh -c 'A=hunter2 exec true \"$@\"; true --b hunter2b' sh": (
        "sh -c 'A=... exec true \"$@\"; true --b ...' sh"
    ),
}
HARMLESS = [
    "./d --endpoint unix://{csi_socket} --url={backend}/v2 -v 5 --batching=true --wait 1m30s",
    "./a --feature-gates A=true,B=false --leader-election --http-endpoint=:8080 {attacher_flags}",
    "env 'API={backend}'  python3 -m my.driver --config /dev/null --node-id node-1",
    "csi-mockdriver serve --quirk ok-without-detach",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_value_is_hidden_and_a_shell_puts_it_back(command):
    masked = Masker().command(command)
    assert masked.shown == COMMANDS[command]
    names = masked.template.split("\0")[1::2]
    variables = dict(zip(names, masked.hidden, strict=True))
    script = f"printf %s {masked.for_shell}"
    again = subprocess.check_output(["sh", "-c", script], env=os.environ | variables, text=True)
    assert shlex.split(again) == shlex.split(command)


@pytest.mark.parametrize("command", HARMLESS)
def test_what_is_known_to_be_harmless_stays_as_typed(command):
    masked = Masker().command(command)
    assert (masked.shown, masked.for_shell, masked.hidden) == (command, shlex.quote(command), ())


def test_a_variable_that_holds_the_value_is_used_and_no_other_is_taken(monkeypatch):
    monkeypatch.setenv("MY_KEY", "hunter2")
    monkeypatch.setenv("MY_LOGIN", "someone else")
    masked = Masker().command("./d --key=hunter2 --login=me")
    assert masked.for_shell == """'./d --key='"${MY_KEY:?}"' --login='"${MY_LOGIN_2:?}\""""


def test_arguments_that_are_given_one_by_one():
    masked = Masker().arguments(["--token", "hunter2", "--timeout", "3", "--key=a b"])
    assert [word.shown for word in masked] == ["--token", "...", "--timeout", "3", "--key=..."]
    assert [value for word in masked for value in word.hidden] == ["hunter2", "a b"]
