"""Paths as users type them."""

import os
from pathlib import Path


def user_path(text: str | Path) -> Path:
    """With `~` expanded. An unknown user's stays as it is, as in a shell; pathlib would raise."""
    return Path(os.path.expanduser(text))  # noqa: PTH111
