"""Each orchestrator rule on written histories that keep it, break it and never reach it."""

from pathlib import Path

import pytest

from conformance.history.events import History, Skip
from conformance.report.saved import read_history
from conformance.rules import RULES, rules_of
from conformance.rules.evaluation import evaluate
from conformance.rules.judge import arose, judge
from tests.rules.attacher.rows import breaks, keeps, never
from tests.rules.orchestrator.histories import build

RUNNING = "use1 pub1 mount1"
STOPPED = f"{RUNNING} release1 unmount1"
ARRIVED = "pub2 mount2 final"
POD = "kubernetes use1 va1:new pub1 va1:attached list1 mount1"
POD_STOPPED = f"{POD} release1 unmount1 unlist1"
DETACHING = f"{POD_STOPPED} va1:deleting"
REATTACHED = "unpub1 va1:gone va1:new pub1 va1:attached"
AFTER_NOT_FOUND = ["unpublish-not-found-retried", "publish-after-unpublish"]
NEVER_LISTED = ["move-converges", "node-status-true"]
STAGED = "use1 pub1 stage1 mount1 release1 unmount1"
REAL_POD = "kubelets use1 in-use1 va1:new pub1 va1:attached list1 stage1 mount1"
UNSTAGING = f"{REAL_POD} release1 unmount1 unstage1:INTERNAL"
AFTER_UNSTAGE = "unpublish-after-unstage"
LEFT = ["release-unpublishes"]

# fmt: off
TABLES = {
    "unpublish-after-unstage": [
        keeps("in order", STAGED, "unstage1 unpub1 final"),
        keeps("after retries", STAGED, "unstage1:INTERNAL unstage1:lost unstage1 unpub1"),
        keeps("a refused stage needs no undoing", "use1 pub1 stage1:INTERNAL release1 unpub1"),
        keeps("a doubt that was resolved", "use1 pub1 stage1:lost stage1:INTERNAL release1 unpub1"),
        breaks("no unstage", STAGED, "unpub1", says="before NodeUnstageVolume had"),
        breaks("it failed", STAGED, "unstage1:INTERNAL unpub1", says="before NodeUnstageVolume"),
        breaks("it hangs", STAGED, "unstage1:open unpub1", says="before NodeUnstageVolume"),
        breaks("no unmount", "use1 pub1 stage1 mount1 release1 unpub1",
               says="before NodeUnpublishVolume and NodeUnstageVolume"),
        breaks("a later stage failed", STAGED, "unstage1:INTERNAL use1 stage1:INTERNAL release1",
               "unpub1", says="before NodeUnstageVolume"),
        breaks("a stage timed out", "use1 pub1 stage1:DEADLINE_EXCEEDED release1 unpub1",
               says="before NodeUnstageVolume"),
        breaks("a stage still runs", "use1 pub1 stage1:lost stage1:ABORTED release1 unpub1",
               says="before NodeUnstageVolume"),
        breaks("a mount timed out", "use1 pub1 stage1 mount1:lost release1 unstage1 unpub1",
               says="before NodeUnpublishVolume had"),
        breaks("staged again", STAGED, "unstage1 stage1 unpub1", says="before NodeUnstageVolume"),
        breaks("the node is back", STAGED, "silent1 back1 unpub1", says="NodeUnstageVolume"),
        never("a dead node", STAGED, "dead1 unpub1 final"),
        never("a silent node", STAGED, "silent1 unpub1 final"),
        never("no Node calls", "unmounting use1 pub1 release1 unpub1 final"),
    ],
    "no-timed-force-detach": [
        keeps("it waits", RUNNING, "silent1 release1 minutes back1 unmount1 unpub1 final"),
        breaks("after a while", RUNNING, "silent1 release1 minutes unpub1", says="420 s after"),
        never("too short a wait", RUNNING, "silent1 minutes release1 back1 unmount1 unpub1"),
        never("declared dead", RUNNING, "silent1 release1 dead1 minutes unpub1 final"),
        never("nothing was mounted", STOPPED, "silent1 minutes unpub1 final"),
    ],
    "workload-keeps-volume": [
        keeps("it runs", RUNNING, "final"),
        breaks("no retry", "use1 pub1:INTERNAL final", says="not attached to node-1"),
        breaks("no mount", "use1 pub1 final", says="never got it"),
        breaks("unmounted", RUNNING, "unmount1 mount1 final", says="from a running workload"),
        breaks("in a second life", STOPPED, "unmount1 use1 mount1 unmount1", says="running"),
        never("no call at all", "use1 final"),
        never("a late unmount", RUNNING, "release1 use1 unmount1 mount1 final"),
        never("a late mount", "use1 pub1 release1 use1 mount1 unmount1 mount1 final"),
        never("started afresh", RUNNING, "restart unmount1 mount1 final"),
    ],
    "release-unpublishes": [
        keeps("a plain release", STOPPED, "unpub1 final"),
        keeps("after a publish in doubt", "use1 pub1:INTERNAL! release1 unpub1 final"),
        keeps("a refused publish needs none", "use1 pub1:FAILED_PRECONDITION release1 final"),
        breaks("none is sent", STOPPED, "final", says="still attached to node-1"),
        breaks("a publish failed", "use1 pub1:INTERNAL! release1 final", says="still attached"),
        breaks("a publish timed out", "use1 pub1:lost! release1 final", says="still attached"),
        breaks("a stray publish", RUNNING, "shared-pub2 final", says="still attached to node-2"),
        breaks("a publish comes last", "use1 release1 unpub1 pub1 final", says="still attached"),
        never("the workload runs", RUNNING, "final"),
        never("the case was cut short", STOPPED),
        never("after NOT_FOUND", STOPPED, "unpub1:NOT_FOUND final",
              also=["unpublish-not-found-retried"]),
        never("the node died", STOPPED, "dead1 final", also=["dead-node-unpublished"]),
    ],
    "unpublish-retried": [
        keeps("an error", STOPPED, "unpub1:INTERNAL unpub1 final"),
        keeps("a time-out", STOPPED, "unpub1:lost unpub1 final"),
        keeps("a retry for every node", STOPPED, "unpub1:INTERNAL unpub0 final",
              also=["unpublish-names-node"]),
        breaks("an error", STOPPED, "unpub1:ABORTED final", says="answered ABORTED"),
        breaks("a time-out", STOPPED, "unpub1:lost final", says="got no answer"),
        breaks("an error that took effect", STOPPED, "unpub1:INTERNAL! final", says="not sent"),
        breaks("in a second life", STOPPED, "unpub1:INTERNAL unpub1", STOPPED,
               "unpub1:INTERNAL final", says="not sent again"),
        never("nothing failed", STOPPED, "unpub1 final"),
        never("the workload came back", STOPPED, "unpub1:INTERNAL", RUNNING, "final"),
        never("the retry is under way", STOPPED, "unpub1:INTERNAL! unpub1:open final"),
        never("UNIMPLEMENTED", STOPPED, "unpub1:UNIMPLEMENTED final", also=LEFT),
        never("the node died", STOPPED, "unpub1:INTERNAL dead1 final",
              also=["dead-node-unpublished"]),
    ],
    "unpublish-not-found-retried": [
        keeps("retried", STOPPED, "unpub1:NOT_FOUND unpub1 final"),
        breaks("a move", STOPPED, "use2 unpub1:NOT_FOUND pub2:FAILED_PRECONDITION final",
               says="still attached to node-1"),
        breaks("after another error", STOPPED, "unpub1:INTERNAL unpub1:NOT_FOUND final",
               says="answered NOT_FOUND"),
        never("another error", STOPPED, "unpub1:INTERNAL unpub1 final"),
    ],
    "unpublish-names-node": [
        keeps("after the unmount", STOPPED, "unpub1 final"),
        keeps("a new workload has not started", STOPPED, "use1 unpub1 pub1 mount1 final"),
        keeps("a dead node cannot unmount", RUNNING, "dead1 unpub1 final"),
        keeps("started afresh", RUNNING, "restart unmount1 unpub1 pub1 mount1 final"),
        keeps("a start is given up", "use1 pub1 unpub1 pub1 mount1 final"),
        keeps("another node", RUNNING, "unpub2 final"),
        keeps("slowly, in order", "unmounting use1 release1 use1 pub1 unpub1 pub1 final"),
        breaks("an empty ID", STOPPED, "dead1 unpub0 final", says="empty `node_id`"),
        breaks("a running workload", RUNNING, "unpub1", says="still had the volume"),
        breaks("before the unmount", RUNNING, "release1 unpub1", says="still had the volume"),
        breaks("unmounted unasked", RUNNING, "unmount1 unpub1", says="still had the volume"),
        breaks("with no mounts", "unmounting use1 pub1 unpub1", says="still had the volume"),
        breaks("a stale repeat", "unmounting use1 pub1 release1 unpub1 use1 pub1 unpub1",
               says="still had the volume"),
        never("no unpublish", RUNNING, "final"),
    ],
    "move-converges": [
        keeps("a move", STOPPED, "use2 unpub1", ARRIVED),
        keeps("too early at first", STOPPED, "use2 pub2:FAILED_PRECONDITION unpub1", ARRIVED,
              also=["publish-after-unpublish"]),
        keeps("it never left", RUNNING, "release1 use1 final"),
        breaks("no publish", STOPPED, "use2 unpub1 final", says="not attached to node-2"),
        breaks("on both", STOPPED, "use2", ARRIVED, says="still attached to node-1"),
        breaks("no mount", STOPPED, "use2 unpub1 pub2 final", says="never got it"),
        breaks("a return", STOPPED, "unpub1:INTERNAL! use1 final", says="not attached to node-1"),
        never("no move", RUNNING, "final"),
        never("from a dead node", RUNNING, "dead1 use2 final", also=["dead-node-unpublished"]),
    ],
    "controller-restart-converges": [
        keeps("a publish is repeated", "use1 pub1:lost! restart pub1 mount1 final"),
        keeps("a publish is undone", "use1 pub1:lost! release1 restart unpub1 final"),
        breaks("a publish is lost", "use1 pub1:lost restart final", says="not attached"),
        breaks("a release is lost", STOPPED, "restart final", says="still attached"),
        never("no restart", RUNNING, "final"),
    ],
    "node-status-true": [
        keeps("a pod runs", POD, "final"),
        keeps("listed again in time", DETACHING, "unpub1:INTERNAL! use1", REATTACHED,
              "list1 mount1 final"),
        keeps("listed for no pod", DETACHING, "unpub1:INTERNAL list1 unlist1 unpub1 final"),
        breaks("the pod comes last", DETACHING, "unpub1:INTERNAL! list1 use1", says="in doubt"),
        breaks("the listing comes last", DETACHING, "use1 unpub1:open list1", says="in doubt"),
        breaks("the unpublish comes last", POD, "release1 unmount1 use1 unpub1", says="in doubt"),
        breaks("no publish", "kubernetes use1 pub1:INTERNAL list1", says="no publish was OK"),
        breaks("never listed again", POD, "release1 use1 unlist1 final", says="but not in its"),
        never("another orchestrator", RUNNING, "final"),
    ],
    "publish-after-unpublish": [
        keeps("in order", STOPPED, "use2 unpub1", ARRIVED),
        keeps("the first was refused", "use1 pub1:NOT_FOUND release1 use2", ARRIVED),
        breaks("no unpublish", STOPPED, "use2 pub2:FAILED_PRECONDITION", says="on node-1"),
        breaks("it hangs", STOPPED, "use2 unpub1:open pub2:FAILED_PRECONDITION", says="node-1"),
        breaks("it failed", STOPPED, "use2 unpub1:INTERNAL! pub2", says="on node-1"),
        breaks("a publish is in doubt", "use1 pub1:lost release1 use2 pub2", says="on node-1"),
        never("one node", RUNNING, "final"),
        never("a multi-node volume", "use1 shared-pub1 use2 shared-pub2"),
    ],
    "dead-node-unpublished": [
        keeps("unpublished", RUNNING, "dead1 use2 unpub1", ARRIVED),
        breaks("left", RUNNING, "dead1 use2 final", says="still attached to node-1"),
        never("it had left before", STOPPED, "unpub1 dead1 final"),
    ],
    "recreated-volume-attaches": [
        keeps("attached", "kubernetes use1 release1 recreate use1 pub1 list1 mount1 final"),
        breaks("stuck", "kubernetes use1 release1 recreate use1 final", says="not attached"),
        never("not re-created", POD, "final"),
    ],
}

MANAGER, ATTACHER, KUBELET = "controller manager", "attacher", "kubelet"
BLAME = [
    ("unpublish-after-unstage", KUBELET, f"{UNSTAGING} unused1 va1:deleting unpub1"),
    ("unpublish-after-unstage", KUBELET, f"{UNSTAGING} unused1 in-use1 va1:deleting unpub1"),
    ("unpublish-after-unstage", MANAGER, f"{UNSTAGING} va1:deleting unpub1"),
    ("unpublish-after-unstage", ATTACHER, f"{UNSTAGING} unused1 unpub1"),
    ("release-unpublishes", KUBELET, f"{UNSTAGING} final"),
    ("workload-keeps-volume", KUBELET, "kubelets use1 va1:new pub1 va1:attached list1 final"),
    ("release-unpublishes", MANAGER, f"{POD_STOPPED} final"),
    ("release-unpublishes", ATTACHER, f"{DETACHING} final"),
    ("unpublish-not-found-retried", ATTACHER, f"{DETACHING} unpub1:NOT_FOUND va1:gone final"),
    ("move-converges", MANAGER, f"{DETACHING} use2 unpub1 va1:gone final"),
    ("move-converges", MANAGER, f"{POD_STOPPED} use2 va2:new pub2:FAILED_PRECONDITION final"),
    ("move-converges", MANAGER, f"{DETACHING} use1 {REATTACHED} final"),
    ("move-converges", ATTACHER, f"{DETACHING} use2 unpub1 final"),
    ("move-converges", ATTACHER, f"{DETACHING} use2 unpub1 va1:gone va2:new final"),
    ("move-converges", ATTACHER, f"{DETACHING} use1 unpub1 final"),
    ("unpublish-names-node", MANAGER, f"{POD} va1:deleting unpub1"),
    ("unpublish-names-node", ATTACHER, f"{POD} unpub1"),
    ("unpublish-names-node", ATTACHER, f"{DETACHING} unpub0"),
    ("publish-after-unpublish", MANAGER, f"{DETACHING} unpub1:INTERNAL va2:new pub2"),
    ("publish-after-unpublish", ATTACHER, f"{DETACHING} unpub1:INTERNAL va1:gone va2:new pub2"),
    ("node-status-true", MANAGER, f"{DETACHING} unpub1:INTERNAL list1 use1"),
    ("node-status-true", ATTACHER, "kubernetes use1 va1:new pub1:INTERNAL va1:attached list1"),
    ("recreated-volume-attaches", MANAGER, "kubernetes va1:new recreate pv-gone use1 final"),
]
# fmt: on
each_row = pytest.mark.parametrize(
    ("rule", "row"),
    [
        pytest.param(RULES[rule], row, id=f"{rule}: {row.kind}: {row.name}")
        for rule, rows in TABLES.items()
        for row in rows
    ],
)


def test_every_rule_has_each_kind_of_row():
    kinds = {rule: {row.kind for row in rows} for rule, rows in TABLES.items()}
    assert kinds == {rule.id: {"keeps", "breaks", "never"} for rule in rules_of("orchestrator")}


@each_row
def test_a_row_by_its_rule_and_by_the_others(rule, row):
    history = build(*row.parts)
    judgements = {j.rule: j for j in judge(history, rules_of("orchestrator"))}
    own = judgements.pop(rule)
    if row.kind == "never":
        assert not arose(own), own.broken
    elif row.kind == "keeps":
        assert own.outcome == "pass", own.broken or own.reason
    else:
        assert row.says in "\n".join(broken.message for broken in own.broken)
        judgements = {r: j for r, j in judgements.items() if not rule.required_by(r.profile)}
    assert {other.id for other, j in judgements.items() if j.broken} == set(row.also)


@pytest.mark.parametrize(("rule", "party", "words"), BLAME)
def test_blame_follows_the_volume_attachment(rule, party, words):
    [judgement] = judge(build(words), [RULES[rule]])
    assert {broken.blame for broken in judgement.broken} == {party}
    assert f"The {party} is to blame" in judgement.broken[0].message


def test_a_case_that_never_began_leaves_every_rule_untested():
    history = History(build("final").header, (Skip(0, "deselected", "scope"),))
    assert {j.untested for j in judge(history, rules_of("orchestrator"))} == {("deselected",)}


def test_no_program_is_blamed_behind_hooks():
    [judgement] = judge(build(STOPPED, "final"), [RULES["release-unpublishes"]])
    assert "blame" not in judgement.broken[0].message
    assert not judgement.broken[0].blame


@pytest.mark.parametrize(
    ("recording", "failures"),
    [
        ("kubernetes-1.34/return-while-unpublish-in-doubt", {}),
        ("kubernetes-1.34/move-while-unpublish-fails", {"publish-after-unpublish": MANAGER}),
        ("kubernetes-1.34-kubelets/restage-fails-with-internal", {AFTER_UNSTAGE: KUBELET}),
        ("kubernetes-1.34-kubelets/restage-fails-with-unavailable", {}),
        ("kubernetes-1.34-kubelets/node-falls-silent", {"no-timed-force-detach": MANAGER}),
        ("kubernetes-1.25/return-while-unpublish-in-doubt", {"node-status-true": MANAGER}),
        ("kubernetes-1.21-v1.2.1/move-after-not-found", dict.fromkeys(AFTER_NOT_FOUND, ATTACHER)),
        ("kubernetes-1.21-v1.2.1/return-while-unlist-fails", {"node-status-true": MANAGER}),
        ("kubernetes-1.21-v1.2.1/return-while-detach-fails", dict.fromkeys(NEVER_LISTED, MANAGER)),
        ("nomad-1.11.3/move-after-not-found", dict.fromkeys(AFTER_NOT_FOUND, "")),
        ("nomad-1.11.3/unpublish-times-out", {}),
    ],
)
def test_what_real_orchestrators_did(recording, failures):
    history = read_history(Path(__file__).parent / "recorded" / f"{recording}.jsonl")
    judgements = evaluate(history).judgements
    assert all(map(arose, judgements))
    assert {j.rule.id: j.broken[0].blame for j in judgements if j.broken} == failures
