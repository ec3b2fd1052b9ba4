import gzip
import hashlib
import shutil
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from conformance.errors import SetupError, UsageError
from conformance.install import layers
from conformance.install.assets import Cache
from conformance.install.images import extract_image, this_platform
from tests.install.images import (
    Blobs,
    BuiltImage,
    Registry,
    digest_of,
    file,
    image_of,
    layer,
    link,
    served_image,
    serving,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="images hold Linux programs")


def script(word):
    return f'#!/bin/sh\necho {word} "$@"\n'.encode()


def saying(word, **options):
    return BuiltImage(layer(file("app", script(word))), Entrypoint=["/app"], **options)


def output(image):
    return subprocess.run(image.argv, capture_output=True, text=True, check=True).stdout.strip()


def elf(machine, loader=b""):
    header = b"\x7fELF\2\1\1".ljust(16, b"\0")
    header += struct.pack("<HHIQQQIHHH6x", 2, machine, 1, 0, 64, 0, 0, 64, 56, 1)
    return header + struct.pack("<IIQQQQQQ", 3, 4, 120, 0, 0, len(loader), 0, 1) + loader


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def extract(tmp_path, cache):
    return lambda image: extract_image(image.save(tmp_path / "image.tar"), cache)


@pytest.mark.slow
@pytest.mark.usefixtures("with_crane")
class TestRegistry:
    def test_digest_runs_with_the_registry_stopped(self, tmp_path, cache):
        (program := tmp_path / "attacher").write_bytes(script("hello"))
        with served_image(program, "--v=5") as pushed:
            pulled = extract_image(pushed.ref, cache)
        assert (pulled.digest, output(pulled)) == (pushed.digest, "hello --v=5")
        assert extract_image(pushed.pinned, cache) == pulled
        assert extract_image(pushed.ref, Cache(cache.directory, offline=True)) == pulled

    def test_moved_tag_is_followed_and_layers_are_fetched_once(self, cache):
        with serving(Registry()) as registry:
            assert output(extract_image(registry.push(saying("old")).ref, cache)) == "old"
            ref = registry.push(saying("new")).ref
            assert output(extract_image(ref, cache)) == "new"
            registry.requests.clear()
            extract_image(ref, cache)
            assert not [path for path in registry.requests if "/blobs/" in path]
            del registry.content["v1"]
            with pytest.raises(SetupError, match=r"(?s)cannot pull .*404.*--offline uses it"):
                extract_image(ref, cache)

    def test_this_machines_variant_is_picked(self, cache):
        with serving(Registry()) as registry:
            foreign = saying("foreign", platform="linux/mips64")
            pushed = registry.push(foreign, saying("native"))
            image = extract_image(pushed.ref, cache)
            assert (image.digest, output(image)) == (pushed.digest, "native")
            windows = saying("windows", platform="windows/amd64")
            for variants in ([foreign], [foreign, windows]):
                with pytest.raises(SetupError, match=rf"(?s){this_platform()}.*--command"):
                    extract_image(registry.push(*variants).ref, cache)


def test_offline_names_the_command_that_fills_the_cache(cache):
    with pytest.raises(SetupError, match="csi-conformance setup --image localhost:1/a:v1"):
        extract_image("localhost:1/a:v1", Cache(cache.directory, offline=True))


@pytest.mark.parametrize(
    "ref",
    ["--help", "a b", "a@sha256:12", "me:hunter2@localhost:1/a", "http://me:hunter2@localhost:1/a"],
)
def test_malformed_reference(ref, cache):
    with pytest.raises(UsageError, match="is not a reference") as error:
        extract_image(ref, Cache(cache.directory, offline=True))
    assert "hunter2" not in str(error.value)


def test_archive_plain_or_compressed(tmp_path, cache):
    built = saying("saved")
    path = Path(built.save(tmp_path / "image.tar"))
    (packed := tmp_path / "image.tgz").write_bytes(gzip.compress(path.read_bytes()))
    for number, archive in enumerate((path, packed)):
        image = extract_image(str(archive), Cache(tmp_path / f"cache{number}"))
        assert (image.digest, output(image)) == (digest_of(built.config), "saved")


@pytest.mark.parametrize("ref", ["layout", "oci:layout", "layout.tar", "oci-archive:layout.tar"])
def test_oci_layout_as_a_folder_or_an_archive(ref, tmp_path, cache, monkeypatch):
    blobs, built = Blobs(), saying("native")
    attestation = saying("attestation", platform="unknown/unknown")
    index = blobs.add(saying("foreign", platform="linux/mips64"), built, attestation)
    not_exported = {"digest": digest_of(b"absent")}
    folder = blobs.write_layout(tmp_path / "layout", index, not_exported, blobs.add_artifact())
    shutil.make_archive(str(folder), "tar", folder)
    monkeypatch.chdir(tmp_path)
    image = extract_image(ref, Cache(cache.directory, offline=True))
    assert (image.digest, output(image)) == (digest_of(built.config), "native")


@pytest.mark.slow
@pytest.mark.usefixtures("with_crane")
def test_oci_layout_that_crane_wrote(tmp_path, cache):
    with serving(Registry()) as registry:
        ref = registry.push(saying("foreign", platform="linux/mips64"), saying("native")).ref
        subprocess.run(["crane", "pull", "--format=oci", ref, tmp_path / "layout"], check=True)
    assert output(extract_image(str(tmp_path / "layout"), cache)) == "native"


@pytest.mark.parametrize(
    ("digest", "message"),
    [
        ("sha256:../../index.json", "manifests.0..digest"),
        ("sha256:00", "more than 1,000 manifests"),
    ],
)
def test_oci_index_that_leads_out_or_in_a_circle(digest, message, tmp_path, cache):
    folder = Blobs().write_layout(tmp_path / "layout", {"digest": digest})
    shutil.copy(folder / "index.json", folder / "blobs/sha256/00")
    with pytest.raises(UsageError, match=message):
        extract_image(str(folder), cache)


@pytest.mark.parametrize(
    "arguments", [["/config.yaml"], ["--config", "/config.yaml"], ["-hook", "/hook.sh"]]
)
def test_an_argument_with_an_x_bit_does_not_make_a_launcher(arguments, extract):
    files = file("app", RIGHT), file("config.yaml", b"a: b", mode=0o777), file("hook.sh", WRONG)
    image = extract(BuiltImage(layer(*files), Entrypoint=["/app", *arguments]))
    assert output(image).split() == ["right", *arguments]


def test_real_program_that_needs_this_machines_loader(extract):
    assert output(extract(image_of(Path(shutil.which("echo")), "hi"))) == "hi"


def test_damaged_cache_entry_heals(extract):
    Path(extract(saying("whole")).argv[0]).write_bytes(b"#!/bin/sh\n")
    assert output(extract(saying("whole"))) == "whole"


RIGHT, WRONG = script("right"), script("wrong")
LAYOUTS = {
    "absolute link": [[file("opt/real", RIGHT), link("bin/app", "/opt/real")]],
    "relative link": [[file("opt/real", RIGHT), link("bin/app", "../opt/real")]],
    "link above the root": [[file("real", RIGHT), link("bin/app", "../../../../real")]],
    "link to a path that the host has": [[file("bin/ls", RIGHT), link("bin/app", "/bin/ls")]],
    "linked folder": [[file("usr/bin/app", RIGHT), link("bin", "usr/bin")]],
    "written through a linked folder": [
        [file("usr/bin/app", WRONG), link("bin", "usr/bin")],
        [file("usr/bin/app", RIGHT)],
    ],
    "hard link outlives its source": [
        [file("real", RIGHT), link("bin/app", "real", tarfile.LNKTYPE)],
        [file(".wh.real", b"")],
    ],
    "upper layer wins": [[file("bin/app", WRONG)], [file("./bin/app", RIGHT)]],
    "opaque folder keeps its own layer": [
        [file("bin/app", WRONG)],
        [file("bin/app", RIGHT), file("bin/.wh..wh..opq", b"")],
    ],
    "link replaced by a folder": [
        [file("usr/app", WRONG), link("bin", "usr")],
        [link("bin", "", tarfile.DIRTYPE), file("bin/app", RIGHT), file("usr/app", WRONG)],
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_entry_point_is_resolved_inside_the_image(layout, extract):
    image = BuiltImage(*(layer(*entries) for entries in LAYOUTS[layout]), Entrypoint=["/bin/app"])
    assert output(extract(image)) == "right"


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ({"Entrypoint": ["app"], "Env": ["PATH=/none:/opt"]}, "right"),
        ({"Entrypoint": ["./app"], "WorkingDir": "/opt"}, "right"),
        ({"Entrypoint": None, "Cmd": ["/opt/app", "-v"]}, "right -v"),
        ({"Entrypoint": ["/opt/app", "-v"], "Cmd": ["--help"]}, "right -v"),
    ],
)
def test_command_is_found_as_in_a_pod(launch, expected, extract):
    assert output(extract(BuiltImage(layer(file("opt/app", RIGHT)), **launch))) == expected


@pytest.mark.parametrize(
    "upper",
    [
        file("bin/.wh.app", b""),
        file(".wh.bin", b""),
        file("bin/.wh..wh..opq", b""),
        file("bin/app", RIGHT, mode=0o644),
        link("bin/app", "app"),
        link("bin/app", "/bin/ls"),
        link("bin/app", "/bin/ls", tarfile.LNKTYPE),
        link("bin/app", "", tarfile.FIFOTYPE),
    ],
    ids=lambda entry: f"{entry[0].name}-{entry[0].type.decode()}-{entry[0].linkname}",
)
def test_entry_point_that_an_upper_layer_took_away(upper, extract):
    image = BuiltImage(layer(file("bin/app", WRONG)), layer(upper), Entrypoint=["/bin/app"])
    with pytest.raises(SetupError, match="/bin/app is not an executable file in it"):
        extract(image)


def test_nothing_but_the_entry_point_is_written(tmp_path, cache, extract):
    (outside := tmp_path / "outside").mkdir()
    (outside / "kept").write_text("mine")
    hostile = layer(
        link("door", str(outside)),
        file("door/through-link", WRONG),
        file("door/.wh.kept", b""),
        link("hard", str(outside / "kept"), tarfile.LNKTYPE),
        file("hard", WRONG),
        file(f"{outside}/absolute", WRONG),
        *(file("../" * depth + "outside/climbed", WRONG) for depth in range(1, 8)),
        file("../../app", RIGHT),
    )
    image = extract(BuiltImage(hostile, Entrypoint=["/../../app"]))
    assert output(image) == "right"
    assert Path(image.argv[0]).resolve().is_relative_to(cache.root)
    written = sorted(path.name for path in tmp_path.rglob("*") if path.is_file())
    assert [name for name in written if name != "images.lock"] == [
        "app",
        "entry.json",
        "image.tar",
        "kept",
    ]
    assert (outside / "kept").read_text() == "mine"


def native_machine():
    return struct.unpack_from("<H", Path(sys.executable).read_bytes(), 18)[0]


@pytest.mark.parametrize(
    ("content", "launch", "message"),
    [
        (lambda: elf(8), {}, "is not a program for linux/"),
        (lambda: elf(native_machine(), b"/no/ld.so\0"), {}, "needs a dynamic loader"),
        (lambda: elf(native_machine())[:70], {}, "is not a program for|cannot start"),
        (lambda: b"#!/no/python\n", {}, "or an interpreter"),
        (lambda: b"#!/usr/bin/env -S no-such-shell -x\n", {}, "lacks .*no-such-shell"),
        (lambda: b"MZ", {}, "is not a program for linux/"),
        (lambda: RIGHT, {"Entrypoint": ["/bin/sh", "-c", "/app"]}, "only starts another"),
        (lambda: RIGHT, {"Entrypoint": ["/app", "--", "/app"]}, "only starts another"),
        (lambda: RIGHT, {"Entrypoint": ["/app", "--log=x", "/app"]}, "only starts another"),
        (lambda: RIGHT, {"Entrypoint": []}, "no entry point"),
        (lambda: RIGHT, {"platform": "linux/mips64"}, "it is for linux/mips64"),
    ],
)
def test_what_cannot_run_here_points_to_the_other_modes(content, launch, message, extract):
    image = BuiltImage(layer(file("app", content())), **{"Entrypoint": ["/app"], **launch})
    for _ in ("extracted", "cached"):
        with pytest.raises(SetupError, match=f"(?s)({message}).*--command.*live mode"):
            extract(image)


def test_missing_library(extract):
    program = Path(shutil.which("echo")).read_bytes()
    if b"libc.so.6" not in program:
        pytest.skip("needs a program that is linked to glibc")
    altered = layer(file("app", program.replace(b"libc.so.6", b"libq.so.6")))
    with pytest.raises(SetupError, match=r"(?s)libq\.so\.6.*--command"):
        extract(BuiltImage(altered, Entrypoint=["/app"]))


def test_layer_that_is_not_the_one_in_the_configuration(extract):
    image = saying("right")
    image.layers = saying("wrong").layers
    with pytest.raises(UsageError, match="does not match its digest"):
        extract(image)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "not a whole tar archive"),
        (hashlib.sha512(b"").digest() * 20, "not a whole tar archive"),
        (layer(file("app", b"")), "no manifest.json"),
        (layer(link("manifest.json", "manifest.json")), "is not a file"),
        (layer(file("manifest.json", b"[" * 100_000)), "manifest.json is not JSON"),
        (layer(file("manifest.json", b'[{"Config": 1}]')), "manifest.json: .0..Config"),
        (layer(file("manifest.json", b"[]")), "holds 0 images"),
    ],
    ids=range(8),
)
def test_bad_archive_is_named(content, message, tmp_path, cache):
    path = tmp_path / "bad.tar"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UsageError, match=f"bad.tar: .*{message}"):
        extract_image(str(path), cache)


def test_archive_of_two_images_is_not_guessed_at(tmp_path, cache):
    with pytest.raises(UsageError, match="holds 2 images"):
        extract_image(saying("a").save(tmp_path / "two.tar", saying("b")), cache)


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_UNPACKED_BYTES", "unpacks to over"), ("MAX_ENTRIES", "entries")]
)
def test_limits(limit, message, extract, monkeypatch):
    monkeypatch.setattr(layers, limit, 0)
    with pytest.raises(UsageError, match=message):
        extract(saying("large"))


def test_an_entry_point_gets_neither_our_variables_nor_our_home_nor_root(extract, monkeypatch):
    monkeypatch.setenv("CI_JOB_TOKEN", "hunter2")
    program = b'#!/bin/sh\ntouch ~/x && echo "<$(id -u) $CI_JOB_TOKEN $HOME>"\nexit 127\n'
    with pytest.raises(SetupError, match=r"<[1-9]\d*  /\S*/csi-\w+/home>"):
        extract(BuiltImage(layer(file("app", program)), Entrypoint=["/app"]))
