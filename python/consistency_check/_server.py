"""One running program for all of a process's checks, so that only the first waits for a worker."""

import atexit
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ._program import find_program

_HEADER = struct.Struct("<QQ")


def environment() -> dict[str, str]:
    """A function that is pickled by name must be found where this process found it."""
    search_path = os.pathsep.join(map(os.path.abspath, sys.path))
    own = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    return {"CONSISTENCY_PYTHON": sys.executable, **own, "PYTHONPATH": search_path}


def _circumstances() -> tuple[object, ...]:
    return os.getpid(), find_program(), Path.cwd(), environment()


class Server:
    def __init__(self) -> None:
        self.circumstances = _circumstances()
        self._owner = os.getpid()
        # No TemporaryDirectory, which a forked child would remove too.
        self.folder = Path(tempfile.mkdtemp(prefix="consistency-check-"))
        self._socket, theirs = socket.socketpair()
        self._output = self.folder / "output.txt"
        with theirs, self._output.open("ab") as output:
            # In a session of its own, so that Ctrl-C reaches only this process, which then ends it.
            self._process = subprocess.Popen(
                [find_program(), "--serve"],
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                env=environment(),
                start_new_session=True,
            )

    def run(self, arguments: Sequence[str]) -> tuple[int, str]:
        """The exit code, and all that the program and its workers printed."""
        self._output.write_bytes(b"")
        request = json.dumps(["consistency-check", *arguments]).encode()
        try:
            self._socket.sendall(_HEADER.pack(len(request), 0) + request)
            header = self._socket.recv(_HEADER.size, socket.MSG_WAITALL)
            code = (
                int(self._socket.recv(_HEADER.unpack(header)[0], socket.MSG_WAITALL))
                if header
                else self._process.wait()
            )
        except BaseException:
            self._process.kill()
            self._process.wait()
            raise
        return code, self._output.read_text(encoding="utf-8", errors="replace")

    def is_usable(self) -> bool:
        return self.circumstances == _circumstances() and self._process.poll() is None

    def close(self) -> None:
        if self._owner == os.getpid():
            self._socket.close()
            self._process.kill()
            self._process.wait()
            shutil.rmtree(self.folder, ignore_errors=True)


_lock = threading.Lock()
_servers: list[Server] = []


@contextmanager
def server() -> Iterator[Server]:
    """For one check at a time. It starts anew where the environment, the folder or
    sys.path has changed."""
    with _lock:
        if not _servers or not _servers[-1].is_usable():
            _close()
            _servers.append(Server())
        yield _servers[-1]


@atexit.register
def _close() -> None:
    while _servers:
        _servers.pop().close()
