import hashlib
import shlex
import sys
from pathlib import Path

import pytest

from conformance.process.programs import program_of


@pytest.mark.parametrize(
    "launcher",
    ["", "env A=1", "timeout -s KILL 600", "env -i nice -n 5", "sh", f"{sys.executable} -u"],
)
def test_a_subject_is_named_for_its_program(tmp_path, monkeypatch, launcher):
    monkeypatch.chdir(tmp_path)
    Path("ours").write_text("#!/bin/sh\n")
    Path("ours").chmod(0o755)
    checksum = hashlib.sha256(b"#!/bin/sh\n").hexdigest()
    assert program_of(shlex.split(f"{launcher} ./ours -v 5")) == ("ours", f"sha256:{checksum}")
