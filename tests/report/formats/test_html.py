"""The page has no script, so a second page loads it in a frame and reports what was drawn."""

import html
import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from conformance.history.events import Call, End, Header, History, Reply, Step, Subject, Write
from conformance.report.formats.chart import BOTTOM, LEFT, RIGHT, TOP, plot
from conformance.report.formats.diagram import MAX_ROWS, diagram
from conformance.report.formats.html import report_html
from conformance.report.results import CaseRecord, Chart
from tests.install.images import serving
from tests.support.reports import SUBJECT, case, detach, hostile_report, report_of

PROBE = """<!DOCTYPE html>
<iframe src="plain.html" width="1200"></iframe>
<iframe src="plain.html" width="1200" style="color-scheme: dark"></iframe>
<iframe src="plain.html" width="400"></iframe>
<iframe src="hostile.html" width="1200"></iframe>
<iframe src="large.html" width="1200"></iframe>
<pre></pre>
<script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page, contentWindow: view}) => {
    const all = selector => [...page.querySelectorAll(selector)];
    const box = element => element.getBoundingClientRect();
    return {
      start: page.body.innerText.trim().split("\\n")[0],
      text: page.body.innerText.slice(0, 20000),
      tags: [...new Set(all("*").map(element => element.localName))],
      rules: all(".rules tbody th").map(cell => cell.innerText),
      cases: all(".case").length,
      drawn: all(".diagram li").filter(row => row.checkVisibility()).length,
      lanes: all(".case[open] .lanes b").map(b => [b.innerText, box(b).x + box(b).width / 2]),
      culprits: all(".case[open] .culprit p").map(p => [p.innerText, box(p).left, box(p).right]),
      colors: ["color", "backgroundColor"].map(key => view.getComputedStyle(page.body)[key]),
      deadLinks: all("a[href^='#']").filter(a => !page.getElementById(a.hash.slice(1))).length,
      loaded: view.performance.getEntriesByType("resource").length,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };
  }));
</script>"""
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--dump-dom",
]


def long_case(name, length, culprit=None):
    steps = [Step(n / 100, "", f"step {n}") for n in range(length)]
    steps[culprit or 0] = Step(0, "base", "the culprit", "fail" if culprit else "pass")
    return CaseRecord(History(Header(name, SUBJECT, ("base",)), (*steps, End(0))), "line\n" * 9000)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def browser():
    found = shutil.which("chromium") or shutil.which("chromium-browser")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    return found


def inspected(browser, folder):
    flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    with (
        serving(ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder))) as server,
        subprocess.Popen(
            [browser, *flags, f"http://127.0.0.1:{server.server_port}/probe.html"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            dom, _ = process.communicate(timeout=300)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))


def test_in_a_browser(browser, tmp_path):
    pages = {
        "plain": report_of(case("good", base="pass"), case("warned", extra="fail"), detach()),
        "hostile": hostile_report(),
        "large": report_of(*(long_case(f"case-{n}", 300, n % 2) for n in range(150))),
    }
    for name, report in pages.items():
        (tmp_path / f"{name}.html").write_text(report_html(report), encoding="utf-8")
    (tmp_path / "probe.html").write_text(PROBE)
    light, dark, narrow, hostile, large = inspected(browser, tmp_path)

    assert light["start"] == "nonconformant"
    assert light["rules"] == ["keeps-finalizer", "extra", "base"]
    lanes = dict(light["lanes"])
    assert list(lanes) == ["suite", "API server", "attacher", "driver"]
    ((text, left, right),) = light["culprits"]
    assert text == "remove finalizer; VolumeAttachment is gone\nbreaks keeps-finalizer"
    assert [left, right] == pytest.approx([lanes["API server"], lanes["attacher"]], abs=2)

    def brightness(page):
        return [sum(map(int, re.findall(r"\d+", color))) / 3 for color in page["colors"]]

    assert brightness(light)[0] < 60 < 200 < brightness(light)[1]
    assert brightness(dark)[1] < 60 < 200 < brightness(dark)[0]

    assert r"<script>alert(1)</script>\x1b[2J" in hostile["text"]
    assert "{{ 7 * 7 }}" in hostile["text"]
    assert not {"script", "img"} & set(hostile["tags"])
    assert "polyline" in hostile["tags"]

    assert (large["cases"], large["drawn"]) == (150, 4)
    for page in (light, narrow, hostile, large):
        assert (page["deadLinks"], page["loaded"], page["overflow"]) == (0, 0, 0)


@pytest.mark.parametrize("culprit", [None, 60_000])
def test_soak_shows_a_window(culprit):
    report = report_of(long_case("soak", 100_000, culprit))
    rows = diagram(report.cases[0]).rows
    gaps = [int(row.text.split()[0].replace(",", "")) for row in rows if row.classes == "gap"]
    assert len(rows) <= MAX_ROWS
    assert len(rows) - len(gaps) + sum(gaps) == 100_001
    page = report_html(report)
    assert len(page) < 150_000
    for step in (59_990, 60_010) if culprit else (10, 99_990):
        assert f"step {step}<" in page


def test_a_failed_case_opens_at_its_proof():
    parts = diagram(report_of(long_case("c", 60, culprit=50)).cases[0]).parts
    assert [(folded, len(rows)) for folded, rows in parts] == [(True, 48), (False, 5), (True, 8)]
    assert diagram(report_of(long_case("c", 60)).cases[0]).parts[0][0] is False


def test_driver_diagram_has_no_api_server():
    subject = Subject("driver", "hostpath")
    drawn = diagram(report_of(detach(subject=subject), subject=subject).cases[0])
    assert drawn.lanes == ["suite", "driver"]
    assert drawn.rows[5].classes == "r at0 by1"


def test_answers_run_back_and_name_their_call_when_calls_overlap():
    calls = [Call(0, id, "DeleteVolume", {"volume_id": f"v{id}"}) for id in (1, 2, 3)]
    events = [calls[0], Reply(0, 1, "OK"), *calls[1:], Reply(0, 2, "ABORTED")]
    events += [Write(0, "PUT", "Node", "", 409), End(0)]
    report = report_of(CaseRecord(History(Header("c", SUBJECT, ("base",)), tuple(events))))
    rows = diagram(report.cases[0]).rows
    assert [(row.classes, row.text) for row in rows if "answer" in row.classes] == [
        ("l at2 by1 answer", "OK"),
        ("l at2 by1 answer", "DeleteVolume(v2) -> ABORTED"),
        ("r at1 by1 answer", "PUT Node -> 409"),
    ]


def test_backticks_in_a_finding_become_code_and_stay_escaped():
    events = Step(0, "base", "it stored `<b>` too early", "fail"), End(0)
    report = report_of(CaseRecord(History(Header("c", SUBJECT, ("base",)), events)))
    assert "<p>It stored <code>&lt;b&gt;</code> too early." in report_html(report)


def test_long_log_keeps_both_ends():
    page = report_html(report_of(replace(detach(), log="first\n" + "x" * 10**6 + "\nlast")))
    assert re.search(r"<pre>first\nx+\n\[.* see cases/not-found/subject.log]\nx+\nlast</pre>", page)


@pytest.mark.parametrize(
    "points",
    [
        [(0, 0)],
        [(-3, 1e-7), (2, float("nan")), (5, 3e-7)],
        [(n, 1000 if n == 54_321 else 1) for n in range(100_000)],
    ],
    ids=["lone", "tiny", "spike"],
)
def test_chart_stays_in_its_frame(points):
    ((_, line),) = plot(Chart("x", "y", {"a": points})).lines
    drawn = [tuple(map(float, point.split(","))) for point in line.split()]
    assert 2 <= len(drawn) <= 1300
    assert all(LEFT <= x <= RIGHT and TOP <= y <= BOTTOM for x, y in drawn)
    assert len(points) == 1 or min(y for _, y in drawn) < TOP + 70
