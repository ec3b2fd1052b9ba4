"""A line for each call, on the logger `mockdriver.calls` at level INFO."""

import logging

from mockdriver.protocol.journal import CallEnded, CallStarted
from mockdriver.support.spelling import printable

logger = logging.getLogger("mockdriver.calls")

_MAX_TEXT = 300
_IDS = ("name", "volume_id", "source_volume_id", "snapshot_id", "node_id")


def held(started: CallStarted) -> None:
    if logger.isEnabledFor(logging.INFO):
        logger.info("%s held by %s", _describe(started), _shown(started.fault))


def ended(started: CallStarted, end: CallEnded) -> None:
    if not logger.isEnabledFor(logging.INFO):
        return
    outcome = end.code if end.ending == "answered" else end.ending
    fault = f" [{_shown(started.fault)}]" if started.fault else ""
    message = f": {_shown(end.message)}" if end.message else ""
    milliseconds = (end.time - started.time) * 1000
    logger.info("%s -> %s in %.1fms%s%s", _describe(started), outcome, milliseconds, fault, message)


def _describe(started: CallStarted) -> str:
    ids = [started.request[key] for key in _IDS if key in started.request]
    node = f" on {_shown(started.node)}" if started.node else ""
    return f"#{started.call} {_shown(started.rpc)}({', '.join(map(_shown, ids))}){node}"


def _shown(text: str) -> str:
    return printable(text[:_MAX_TEXT]) + ("..." if len(text) > _MAX_TEXT else "")
