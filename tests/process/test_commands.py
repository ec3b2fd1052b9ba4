import subprocess

import pytest

from conformance.process.commands import split_command


@pytest.mark.parametrize(
    "text",
    [
        "a \\\n  b",
        "a\\\nb",
        "a '\\\n' b",
        'a "b\\\nc"',
        "a \\\\ b",
        "a \\' \\\n b",
        'a "\'" \\\n b',
    ],
)
def test_a_command_is_split_as_a_shell_splits_it(text):
    printed = subprocess.run(["sh", "-c", f"printf '%s|' {text}"], capture_output=True, text=True)
    assert split_command(text) == tuple(printed.stdout.split("|")[:-1])
