"""Where an image's entry point runs. The user named it, but did not build it.

It gets few of our variables, a home of its own, and never root's rights. That is no container: if
we are not root, it runs as our user.
"""

import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from conformance.errors import SetupError
from conformance.process.children import NOBODY, private_directory, remove_on_exit

_PASSED_ON = re.compile(r"LANG|LC_[A-Z]+|TZ|GO(DEBUG|GC|MAXPROCS|MEMLIMIT|TRACEBACK)")


def sandbox_environment(directory: Path) -> dict[str, str]:
    ours = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    home = str(directory / "home")
    return ours | {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": home, "TMPDIR": home}


def share(path: Path) -> None:
    """Let it read this file, or connect to the sockets that the mock makes in this folder."""
    if os.geteuid() == 0:
        os.chown(path, 0, NOBODY)
        path.chmod(stat.S_ISGID | 0o750 if path.is_dir() else 0o640)


@contextmanager
def open_sandbox() -> Iterator[Path]:
    """A folder that a `Child` with `no_root` can enter, but not list or change."""
    root, base = os.geteuid() == 0, Path(tempfile.gettempdir()).resolve()
    closed = root and not all(path.stat().st_mode & stat.S_IXOTH for path in (base, *base.parents))
    with (
        remove_on_exit(Path(tempfile.mkdtemp(prefix="csi-", dir="/tmp")))
        if closed
        else private_directory()
    ) as directory:
        (directory / "home").mkdir(mode=0o700)
        if root:
            try:
                os.chown(directory / "home", NOBODY, NOBODY)
                os.chown(directory, 0, NOBODY)
            except OSError as error:
                raise SetupError(
                    f"an image is never run as root, and user {NOBODY} cannot be used here "
                    f"({error.strerror}); run the suite as another user"
                ) from None
            directory.chmod(0o710)
        yield directory
