"""What an image's entry point can reach in a case, and roles that a binding lacks."""

import sys
from dataclasses import replace

import pytest

from conformance.attacher.preflight import check_launched
from conformance.attacher.subject import find_subject
from conformance.errors import SetupError, UsageError
from conformance.install.assets import Cache
from conformance.kube.rbac import grant
from conformance.run.settings import Settings
from mockdriver.support.loop import run
from tests.install.images import BuiltImage, file, layer
from tests.support.running import RBAC

CHART = RBAC.with_name("chart.yaml")
ENTRY_POINT = b"""#!/bin/sh
test -r "$KUBECONFIG" && test -w "${CSI_ENDPOINT#unix://}" && touch ~/file &&
    echo "<$(id -u) $CI_JOB_TOKEN $WORKERS $POD_NAMESPACE>"
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="images hold Linux programs")
def test_an_image_gets_its_socket_and_variables_but_not_ours(environment, tmp_path, monkeypatch):
    monkeypatch.setenv("CI_JOB_TOKEN", "short")
    image = BuiltImage(layer(file("app", ENTRY_POINT)), Entrypoint=["/app"])
    given = {"manifest": str(CHART), "image": image.save(tmp_path / "image.tar")}
    found = find_subject(Settings.parse(given), Cache(tmp_path / "cache"))
    with pytest.raises(SetupError, match=r"<[1-9]\d*  3 storage>"):
        check_launched(replace(environment, command=found.command, deployed_in="storage"))


@pytest.mark.slow
def test_a_missing_role_is_an_error_in_rbac_and_a_note_for_a_chart(environment, tmp_path):
    text = RBAC.read_text().replace("attacher", "other")
    (tmp_path / "rbac.yaml").write_text(text.replace("Role, name: election", "Role, name: absent"))
    (tmp_path / "chart.yaml").write_text(CHART.read_text().replace("Name: attacher", "Name: other"))
    given = {"command": "true", "rbac": str(tmp_path / "rbac.yaml")}
    found = find_subject(Settings.parse(given), Cache())
    dangling = run(grant(environment.api, found.roles))
    with pytest.raises(UsageError, match=r"rbac\.yaml, line \d+: there is no Role absent"):
        found.sections(dangling)
    given["manifest"] = str(tmp_path / "chart.yaml")
    [section] = find_subject(Settings.parse(given), Cache()).sections(dangling)
    assert ("Bound, but not in the manifests", "Role absent") in section.rows
