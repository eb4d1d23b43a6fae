"""Where the consistency-check program is."""

import json
import os
import shutil
import signal
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

_IN_WHEEL = Path(__file__).parent / "program/bin/consistency-check"


def _built_in_checkout() -> str | None:
    """pip records the folder that it installed a package from."""
    try:
        origin = metadata.distribution("consistency-check").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    url = urlparse(json.loads(origin or "{}").get("url", ""))
    if url.scheme != "file":
        return None
    return shutil.which(Path(url2pathname(url.path)) / "build" / "consistency-check")


def _own_program() -> str | None:
    return shutil.which(_IN_WHEEL) or _built_in_checkout()


def find_program() -> Path:
    named = os.environ.get("CONSISTENCY_CHECK")
    found = shutil.which(named) if named else _own_program() or shutil.which("consistency-check")
    if found is None:
        raise FileNotFoundError(
            f"{named or 'consistency-check'} was not found. Run make in the checkout, install the "
            "program, or name it in $CONSISTENCY_CHECK."
        )
    return Path(found).absolute()


def main() -> None:
    """The command that pip installs. Kernels run in its Python, where their packages are."""
    program = _own_program()
    if program is None:
        print(
            "consistency-check: the program is not built. Run make in the checkout.",
            file=sys.stderr,
        )
        sys.exit(3)
    os.environ.setdefault("CONSISTENCY_PYTHON", sys.executable)
    # Python ignores these two, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(program, sys.argv)
