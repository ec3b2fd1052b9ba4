"""Reports show the options without what may be a credential, and can still repeat a run."""

import pytest

from conformance.run.settings import Settings

DRIVER = {"driver_command": "d"}


@pytest.mark.parametrize(
    ("given", "again"),
    [
        (
            DRIVER | {"hook": ["detach=./cloud detach hunter2"]},
            """--driver-command d --hook 'detach=./cloud detach '"${MY_ARGUMENT:?}\"""",
        ),
        (
            {"command": "a --api-key=hunter2 -v 5", "attacher_arg": ["--key", "hunter2"]},
            """--command 'a --api-key='"${MY_API_KEY:?}"' -v 5' """
            """--attacher-arg --key --attacher-arg "${MY_API_KEY:?}\"""",
        ),
        (
            DRIVER | {"volume_id": "v", "volume_context": ["chap=hunter2"]},
            """--driver-command d --volume-id v --volume-context chap="${MY_CHAP:?}\"""",
        ),
    ],
)
def test_a_shell_variable_stands_for_each_hidden_value(given, again):
    settings = Settings.parse(given)
    assert settings.again("pair") == f"csi-conformance pair {again}"
    assert set(settings.hidden) == {"hunter2"}
    assert "hunter2" not in str(settings.shown("pair"))


def test_a_channel_is_never_shown():
    settings = Settings.parse({"channel": "https://mirror.example/t/hunter2", "offline": True})
    assert settings.again("pair") == "csi-conformance pair --offline"
