"""Random values stand wherever a user can put a credential. The subjects echo them, in vain."""

import json
import os
import random
import re
import shlex
import string
import sys

import pytest

from tests.support.running import CLI, RBAC, ROOT, report, run

SEED = int(os.environ.get("CSI_TEST_SEED", "1"))
ECHOING = ROOT / "tests/support/drivers/echoing.py"


class Planter:
    """Each value has two random words, which any escaping leaves as they are."""

    def __init__(self, folder):
        self.folder, self.places = folder, {}
        self._random = random.Random(SEED)

    def name(self):
        return "".join(self._random.choices(string.ascii_lowercase, k=7))

    def value(self, place, signs="'\"\\ &%+/é"):
        words = [self.name() + str(self._random.randrange(100)) for _ in range(2)]
        self.places |= dict.fromkeys(words, place)
        return "".join(self._random.choices(signs, k=2)).join(words)

    def file(self, name, *documents):
        (self.folder / name).write_text("\n---\n".join(map(json.dumps, documents)))
        return name

    def command(self, role, place):
        return shlex.join(
            [
                *("env", f"PLANTED_{self.name().upper()}={self.value(f'{place}: variable')}"),
                *(sys.executable, str(ECHOING), role, str(self.folder)),
                f"--planted-{self.name()}={self.value(f'{place}: flag')}",
                f"--planted-url=https://me:{self.value(f'{place}: URL', '_-')}@host.test/",
            ]
        )

    def secret(self):
        """A Secret's data, and the values that a driver finds in it."""
        plain, in_json = self.value("Secret"), self.value("Secret: JSON field")
        in_ini = self.value("Secret: INI field")
        data = {"plain": plain, "key.json": json.dumps({"a": {self.name(): in_json}})}
        data["cloud.conf"] = f"[Global]\n{self.name()} = {in_ini}\n"
        return data, [plain, in_json, in_ini]

    def check(self, *arguments, **echoed):
        for role in ("driver", "attacher", "hook"):
            self.file(f"{role}.json", echoed.get(role, []))
        variables = os.environ | {"PLANTED_INHERITED": self.value("inherited variable")}
        result = run(self.folder, *CLI, *arguments, "-n0", "--report-dir=out", env=variables)
        files = [path for path in (self.folder / "out").rglob("*") if path.is_file()]
        outputs = {str(path): path.read_text() for path in files}
        outputs["terminal"] = result.stdout + result.stderr
        leaks = [
            (p, name) for w, p in self.places.items() for name in outputs if w in outputs[name]
        ]
        assert not leaks
        everything = "".join(outputs.values())
        assert re.search(r"echoed: \S*\[secret \d+\]", everything), outputs["terminal"]
        return result


@pytest.fixture
def plant(tmp_path):
    return Planter(tmp_path)


@pytest.mark.slow
def test_a_driver_with_csi_sanitys_files_and_a_config_file(plant):
    data, values = plant.secret()
    parameters = {"type": plant.value("parameter"), plant.name(): plant.value("parameter")}
    in_url = [plant.value(f"--backend: {part}", "_-") for part in ("password", "query")]
    after_flag, word = plant.value("word after a flag"), plant.value("word")
    hook = f"{plant.command('hook', '--hook')} {shlex.join(['--x', after_flag, word])}"
    config = {"hook": {"detach": hook}}
    result = plant.check(
        *("driver", "--case=missing-volume", "--case=unpublish-detached-by-hand"),
        f"--driver-command={plant.command('driver', '--driver-command')} {{backend}}",
        "--backend=http://me:{}@127.0.0.1:1/v2?key={}".format(*in_url),
        f"--secrets={plant.file('secrets', {'ControllerUnpublishVolumeSecret': data})}",
        f"--parameters={plant.file('parameters', parameters)}",
        f"--config={plant.file('config', config)}",
        driver=[*values, *parameters.values(), *in_url],
    )
    assert result.returncode == 1, result.stderr
    assert "--driver-command" in result.stdout  # In the command that runs the failure again.


@pytest.mark.slow
def test_a_pair_with_manifests(plant):
    data, values = plant.secret()
    flags = [plant.value("mount flag", "_-"), plant.value("mount flag's value", "_-")]
    parameter, key = plant.value("parameter"), "csi.storage.k8s.io/secret"
    storage_class = {
        "kind": "StorageClass",
        "parameters": {plant.name(): parameter, f"{key}-name": "a", f"{key}-namespace": "b"},
        "mountOptions": [flags[0], f"uid={flags[1]}"],
    }
    reference = {"secretKeyRef": {"name": "login", "key": "key"}}
    container = {
        "name": "csi-attacher",
        "args": ["--planted-a=$(PLANTED_B)", f"--planted-b={plant.value('manifest: argument')}"],
        "env": [
            {"name": "PLANTED_A", "value": plant.value("manifest: variable")},
            {"name": "PLANTED_B", "valueFrom": reference},
        ],
    }
    spec = {"serviceAccountName": "attacher", "containers": [container]}
    login = {"key": plant.value("manifest: Secret")}
    manifest = plant.file(
        "manifest",
        {"kind": "Pod", "metadata": {"name": "a"}, "spec": spec},
        {"kind": "Secret", "metadata": {"name": "login"}, "stringData": login},
    )
    secret = {"kind": "Secret", "metadata": {"name": "a", "namespace": "b"}, "stringData": data}
    result = plant.check(
        *("pair", "--case=attach-and-detach", "--allow-partial"),
        f"--driver-command={plant.command('driver', '--driver-command')}",
        f"--command={plant.command('attacher', '--command')}",
        f"--attacher-arg=--planted-c={plant.value('--attacher-arg')}",
        *(f"--manifest={manifest}", f"--rbac={RBAC}"),
        f"--secret={plant.file('secret', secret)}",
        f"--storage-class={plant.file('class', storage_class)}",
        driver=[*values, *flags, parameter],
    )
    assert result.returncode == 0, result.stdout + result.stderr
    found = report(plant.folder / "out")["sections"]["manifest"]
    assert found["container"] == "storage/a/csi-attacher"


@pytest.mark.slow
def test_a_given_volume(plant):
    context = plant.value("--volume-context")
    plant.check(
        *("driver", "--case=unpublish", "--volume-id=vol", f"--volume-context=chap={context}"),
        f"--driver-command={plant.command('driver', '--driver-command')}",
        driver=[context],
    )


@pytest.mark.slow
def test_an_orchestrators_hooks(plant):
    hook = plant.command("hook", "--hook")
    failing = shlex.join(["sh", "-c", f"{hook} | tr -d '\\n'; exit 3"])  # The last line is shown.
    assert plant.check("orchestrator", f"--hook=use={failing}", f"--hook=release={hook}").returncode
