"""Shows the attacher objects as older than they are.

An attacher that gives up, or forces a detach, once a deletion is some minutes old does so at once.
The API server ignores both times in an update, so one that writes whole objects is not misled.
"""

import re

_YEAR = re.compile(rb'("(?:creation|deletion)Timestamp":\s*")(\d{4})')
_YEARS = 4  # So that 29 February stays a date.


class Clock:
    def __init__(self) -> None:
        self.backdating = False

    def shown(self, body: bytes) -> bytes:
        if not self.backdating:
            return body
        return _YEAR.sub(lambda match: b"%s%d" % (match[1], int(match[2]) - _YEARS), body)
