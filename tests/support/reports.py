"""Rules and histories of the tests' own, so that reports are tested apart from the real rules."""

import json
from pathlib import Path

import pytest

from conformance import rules as real_rules
from conformance.history.events import (
    UNPUBLISH,
    VA,
    Backend,
    Call,
    Change,
    Doubt,
    End,
    Header,
    History,
    Process,
    Reply,
    Skip,
    Step,
    Subject,
    Write,
)
from conformance.report.results import CaseRecord, Chart, KnownFailure, Run, Section, build_report
from conformance.rules.core import Broken, Kept, NotApplicable, RuleRegistry, Unproven, Untested
from conformance.suites import SUITE_NAMES, suite_named

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/schemas/report.schema.json").read_text())
SUBJECT = Subject("attacher", "csi-attacher", "v4.8.0", command="./csi-attacher --v=5")
AGAIN = "csi-conformance attacher --command ./csi-attacher"
FINALIZER = ("external-attacher/mock",)
HOSTILE = (
    "<script>alert(1)</script>\x1b[2J\0\ud800\uffff\u202e\r\n::error::x\n```\n# h ]]> &amp; "
    "\"'><img src=x> [a](b) | *c* {{ 7 * 7 }} ::set-output"
)
REGISTRY = RuleRegistry("attacher", lambda history: history.events)


def scripted(id, profile):
    """A rule that finds whatever a step named after it dictates."""

    @REGISTRY.rule(
        id, profile, "spec", must="do right", harm="stuck", otherwise="data is lost", fix="do right"
    )
    def check(events):
        for position, event in enumerate(events):
            if isinstance(event, Step) and event.action == id:
                yield {
                    "pass": Kept(),
                    "fail": Broken(event.text, position),
                    "unproven": Unproven(event.text),
                    "untested": Untested(event.text),
                    **{gap: Untested(event.text, gap) for gap in ("scope", "extended", "long")},
                    "inapplicable": NotApplicable(event.text),
                }[event.kind]


scripted("base", "baseline")
scripted("prop", "proposed")
scripted("extra", "strict")


@REGISTRY.rule(
    "keeps-finalizer",
    "proposed",
    "proposal",
    "order",
    must='treat NOT_FOUND as "may still be attached"',
    harm="data at risk",
    otherwise="the next node that needs the volume cannot attach it",
    fix="retry NOT_FOUND like any other error",
)
def keeps_finalizer(events):
    deleted = reply = None
    for position, event in enumerate(events):
        if isinstance(event, Step) and event.action == "delete":
            deleted = position
        elif isinstance(event, Reply):
            reply = position
        elif isinstance(event, Change) and event.gone:
            if events[reply].code == "OK":
                yield Kept()
            else:
                message = "the attacher released the VolumeAttachment after NOT_FOUND"
                yield Broken(message, position, (deleted, reply))


RULES = {rule.id: rule for rule in REGISTRY.rules}


@pytest.fixture(autouse=True)
def sample_rules():
    """Stand the sample rules in for the real ones, in each module that imports this."""
    list(map(suite_named, SUITE_NAMES))  # They name the real rules as they are imported.
    real = dict(real_rules.RULES)
    real_rules.RULES.clear()
    real_rules.RULES.update(RULES)
    yield real
    real_rules.RULES.clear()
    real_rules.RULES.update(real)


def case(name, subject=SUBJECT, **findings):
    """`case("a", base="pass fail")` holds one finding a word."""
    steps = [
        Step(0.1, rule, f"{rule} was {word}", kind=word)
        for rule, words in findings.items()
        for word in words.split()
    ]
    return CaseRecord(History(Header(name, subject, tuple(findings)), (*steps, End(1.0))))


def deselected(name, *rules):
    return CaseRecord(History(Header(name, SUBJECT, rules), (Skip(0, "deselected"),)))


def unreached(name, *rules):
    return CaseRecord(History(Header(name, SUBJECT, rules), (Doubt(0, "never reached"),)))


def va(t, version, by="attacher", **fields):
    return Change(t, VA, "va-1", "uid-1", version, by, **fields)


def detach(name="not-found", code="NOT_FOUND", message="", subject=SUBJECT, log=""):
    request = {"volume_id": "vol-1", "node_id": "node-1"}
    held = {"finalizers": FINALIZER, "attached": True}
    events = (
        Process(0.001, "start"),
        Step(0.101, "create", "create VolumeAttachment"),
        va(0.104, 1, "suite"),
        va(0.110, 2, finalizers=FINALIZER),
        Write(0.111, "PATCH", VA, "va-1", 200, changed=True),
        Call(0.115, 1, "ControllerPublishVolume", request),
        Backend(0.116, "vol-1", "node-1", True),
        Reply(0.117, 1, "OK"),
        va(0.120, 3, **held),
        Step(0.212, "delete", "delete VolumeAttachment"),
        va(0.214, 4, "suite", deleting=True, **held),
        Call(0.219, 2, UNPUBLISH, request),
        Reply(0.220, 2, code, message),
        va(0.224, 5, gone=True, deleting=True, **held),
        End(0.5),
    )
    header = Header(name, subject, ("keeps-finalizer",), f"The driver answers {code}.")
    return CaseRecord(History(header, events), log)


def report_of(*cases, rules=None, subject=SUBJECT, profile="proposed", **options):
    ids = rules or dict.fromkeys(id for record in cases for id in record.history.header.rules)
    run = Run(subject, profile, [RULES[id] for id in ids], again=AGAIN, **options)
    return build_report(run, cases)


def hostile_report():
    """Has the hostile text everywhere that text from outside can get to."""
    subject = Subject("attacher", *[HOSTILE] * 2, False, *[HOSTILE] * 3)
    header = Header("other", subject, ("base", "prop", "extra"), HOSTILE)
    findings = {"base": "unproven", "prop": "untested", "extra": "inapplicable"}
    steps = [Step(0, rule, HOSTILE, kind) for rule, kind in findings.items()]
    chart = Chart(HOSTILE, HOSTILE, {HOSTILE: [(0, 0), (1, 1)]})
    return report_of(
        CaseRecord(detach(HOSTILE, message=HOSTILE, subject=subject).history, HOSTILE, HOSTILE),
        CaseRecord(History(header, (*steps, End(1)))),
        subject=subject,
        versions={HOSTILE: HOSTILE},
        settings={HOSTILE: [HOSTILE]},
        known_failures={f"base/{HOSTILE}": KnownFailure(HOSTILE)},
        sections=[
            Section(HOSTILE, HOSTILE, [(HOSTILE, HOSTILE)], {HOSTILE: HOSTILE}, chart, HOSTILE)
        ],
    )
