"""Where the consistency-check program is."""

import json
import os
import shutil
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname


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


def find_program() -> Path:
    named = os.environ.get("CONSISTENCY_CHECK")
    found = (
        shutil.which(named) if named else shutil.which("consistency-check") or _built_in_checkout()
    )
    if found is None:
        raise FileNotFoundError(
            f"{named or 'consistency-check'} was not found. Run make in the checkout, install the "
            "program, or name it in $CONSISTENCY_CHECK."
        )
    return Path(found).absolute()
