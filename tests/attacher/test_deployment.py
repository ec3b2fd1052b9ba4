"""The options that describe a deployment, and attachers that are built or deployed otherwise."""

import shlex
import socket
import subprocess
import sys
from dataclasses import replace

import pytest

from conformance.attacher.preflight import check_launched
from conformance.attacher.runtime.case import TAG
from conformance.attacher.runtime.command import FLAGS, Command, inspect_command
from conformance.attacher.subject import find_previous, find_subject
from conformance.errors import SetupError
from conformance.install.assets import Cache
from conformance.rules import rules_of
from conformance.run.settings import Settings
from tests.install.images import BuiltImage, file, layer
from tests.support import attachers
from tests.support.running import (
    CASES,
    RBAC,
    ROOT,
    cli,
    outcomes,
    report,
    run_case,
    with_variant,
)


@pytest.mark.parametrize(
    ("given", "final"),
    [
        ("--http-endpoint=:8080", "--http-endpoint=127.0.0.1:0"),
        ("-metrics-address [::]:9090 -v 5", "-metrics-address 127.0.0.1:0 -v 5"),
        ("'a --http-endpoint 0.0.0.0:80 b:1'", "'a --http-endpoint 127.0.0.1:0 b:1'"),
        ("--http-endpoint= --upstream=host:80", "--http-endpoint= --upstream=host:80"),
    ],
)
def test_a_fixed_port_in_a_known_flag_is_freed(given, final):
    command = inspect_command(["true", *shlex.split(given), "{csi_socket}"])
    assert command.words[1:-1] == shlex.split(final)


@pytest.mark.parametrize(
    ("words", "flags", "elects"),
    [
        ([], ["leader-election"], True),
        (["--leader-election"], [], True),
        (["-leader-election=true"], [], True),
        (["--leader-election=false"], [], False),
        (["--leader-election-namespace=a"], [], False),
    ],
)
def test_whether_an_attacher_elects(words, flags, elects):
    assert Command(["attacher", *words], flags).elects == elects


@pytest.mark.skipif(sys.platform != "linux", reason="images hold Linux programs")
def test_an_argument_goes_to_the_new_image_and_not_to_the_previous_one(tmp_path):
    def image(version):
        script = f'#!/bin/sh\necho "--version --timeout {version}"\n'.encode()
        built = BuiltImage(layer(file("app", script)), Entrypoint=["/app"])
        return built.save(tmp_path / f"{version}.tar")

    given = {"image": image("v2.0"), "previous_image": image("v1.0")}
    settings = Settings.parse(given | {"attacher_arg": ["--timeout=1s"]})
    cache = Cache(tmp_path / "cache")
    new, old = find_subject(settings, cache).command, find_previous(settings, cache)
    assert (new.version, new.argv("", "", {"timeout": "9s"})[1:]) == ("v2.0", ["--timeout=1s"])
    assert (old.version, old.argv("", "", {"timeout": "9s"})[1:]) == ("v1.0", ["--timeout=9s"])


def test_a_credential_in_an_argument_stays_out_of_reports():
    settings = Settings.parse({"attacher_arg": ["--token", "hunter2", "a b"]})
    assert settings.shown("attacher") == {"attacher_arg": ["--token", "...", "..."]}


@pytest.mark.parametrize("name", ["vol-1-cc0123ab456789", "vol-1-cc0123ab456789abcdef"])
def test_clean_knows_both_lengths_of_a_tag(name):
    assert TAG.search(name)[1] == "0123ab"


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "advised"), [("AsksForV1beta1", True), ("Exits", False)])
def test_an_old_kubernetes_is_advised_only_to_an_attacher_that_needs_it(
    environment, variant, advised
):
    with pytest.raises(SetupError, match="nothing to watch") as error:
        check_launched(with_variant(environment, variant))
    assert ("--kubernetes 1.21" in str(error.value)) == advised


@pytest.mark.slow
def test_the_replica_rules_do_not_apply_without_an_election(environment):
    command = Command([*attachers.words("Putter"), FLAGS], ["csi-address", "kubeconfig"])
    _, judgements = run_case(replace(environment, command=command), "leader-killed")
    assert {(j.outcome, j.untested) for j in judgements.values()} == {("skip", ())}


@pytest.mark.slow
def test_an_attacher_need_not_store_a_lost_node_id_again(environment):
    _, judgements = run_case(with_variant(environment, "Putter"), "lost-in-each-way")
    assert judgements["reconciles-all-or-none"].outcome == "pass"
    assert not [id for id, judgement in judgements.items() if judgement.broken]


_ABOUT_MIGRATION = "in-tree-", "migration-", "each-kind-of-volume-in-tree"


@pytest.mark.slow
def test_an_attacher_that_migrates_keeps_the_rules_about_it(environment):
    for case in (name for name in CASES if name.startswith(_ABOUT_MIGRATION)):
        _, judgements = run_case(with_variant(environment, "Migrator"), case)
        assert {judgement.outcome for judgement in judgements.values()} == {"pass"}, judgements


@pytest.mark.slow
def test_the_reference_keeps_the_extended_rules_with_their_options(tmp_path):
    previous = "--previous-command", attachers.command("Poller")
    election = "--attacher-arg=--leader-election"
    rules = "--rule=upgrade-*", "--rule=within-rbac", "--require-extended"
    result = cli(tmp_path, "attacher", *previous, f"--rbac={RBAC}", *rules, "-n0",
                 election, "--attacher-arg=--leader-election-namespace=storage")  # fmt: skip
    assert result.returncode == 0, result.stdout + result.stderr
    found = outcomes(tmp_path / "csi-report", "pass")
    assert found.keys() == {rule.id for rule in rules_of("attacher") if rule.extended}


@pytest.mark.slow
def test_a_lease_in_a_namespace_that_does_not_exist_is_no_obstacle(environment):
    words = [*environment.command.words, "--leader-election", "--leader-election-namespace=absent"]
    elected = replace(environment, command=replace(environment.command, words=words))
    _, judgements = run_case(elected, "changes-while-down")
    assert {judgement.outcome for judgement in judgements.values()} == {"pass"}


@pytest.mark.slow
def test_an_attacher_on_the_official_python_client_with_a_fixed_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = ROOT / "tests/support/attachers/python_client.py"
    # An installer may have left the client uncompiled, which would cost each start two seconds.
    compiled_once = "PYTHONDONTWRITEBYTECODE=", f"PYTHONPYCACHEPREFIX={tmp_path / 'compiled'}"
    words = "env", f"HEALTH_PORT={port}", *compiled_once, sys.executable, "-P", str(script)
    subprocess.run([*words, "--help"], capture_output=True, check=True)
    command = shlex.join(words)
    cases = (
        *("changes-while-watch-is-lost", "finalizer-write-fails-conflict", "leader-killed"),
        "detached-behind-its-back",
    )
    options = [f"--case={case}" for case in cases]
    result = cli(tmp_path, "attacher", "--command", command, *options, "--profile=strict", "-n2")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "the cases run one at a time" in result.stderr
    saved = report(tmp_path / "csi-report")["cases"]
    passed = {case["name"] for case in saved if case["outcome"] == "pass"}
    assert passed == set(cases) - {"leader-killed"}
