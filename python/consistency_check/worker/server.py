"""Takes requests from consistency-check over a socket, and replies to each."""

import argparse
import importlib
import json
import mmap
import os
import socket
import struct
import subprocess
import sys
import traceback
from pathlib import Path
from typing import Any

SOCKET, MEMORY = 3, 4
HEADER = struct.Struct("<QQ")
"""The length of a message, and the seed of a schedule."""
MACHINE_FAULTS = (
    "out of memory",
    "resource_exhausted",
    "can't allocate memory",
    "no kernel image is available",
    "cannot open shared object file",
)
"""What frameworks say, in exceptions of no common type, where the machine is to blame."""


def machine_fault(error: BaseException | None) -> str | None:
    """What the machine lacks, if that is the reason for this exception or for its cause."""
    while error is not None:
        text = str(error).strip().partition("\n")[0]
        is_lacking = isinstance(error, MemoryError | ModuleNotFoundError)
        if (
            is_lacking
            or "OutOfMemory" in type(error).__name__
            or any(words in text.lower() for words in MACHINE_FAULTS)
        ):
            return f"the machine cannot run the kernel: {type(error).__name__}: {text}"
        error = error.__cause__
    return None


def is_clean(error: Exception) -> bool:
    """Whether the kernel turned its inputs down, and neither its device nor its results are at
    fault."""
    functions = {frame.name for frame in traceback.extract_tb(error.__traceback__)}
    is_of_device = any(words in str(error) for words in ("CUDA error", "Error [CUDA]"))
    return not is_of_device and not functions.isdisjoint({"invoke", "gradients"})


def traceback_of(error: BaseException) -> str:
    """Without the frames of this worker."""
    own = str(Path(__file__).parents[1])
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(own)]
    return "".join(summary.format()).rstrip()


class Server:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.memory = mmap.mmap(-1, 1)
        self.session: Any = None

    def load(self, calls: list[str]) -> str | None:
        """Gives a refusal, if any. Imports come here, so that one that fails is
        reported like anything else."""
        try:
            if self.session is None:
                self.session = importlib.import_module("consistency_check.worker.calls").Session(
                    self.options
                )
            self.session.find_functions(calls)
        except ModuleNotFoundError as error:
            remedy = 'Install it, or name another Python with "python" or $CONSISTENCY_PYTHON'
            return f"{sys.executable} has no module {error.name}. {remedy}"
        except (Exception, SystemExit) as error:
            return f"loading it raised an exception\n{traceback_of(error)}"
        return None

    def answer(self, text: bytes, schedule: int) -> dict[str, object]:
        request = json.loads(text) | {"schedule": schedule}
        if refusal := self.load(request["calls"]):
            return {"refusal": refusal}
        if request["bytes"] > len(self.memory):
            self.memory = mmap.mmap(MEMORY, request["bytes"])
        try:
            return dict(self.session.answer(request, self.memory))
        except Exception as error:
            if fault := machine_fault(error):
                return {"refusal": fault, "ends": True}
            if isinstance(error, NotImplementedError):
                return {"refusal": str(error).partition("\n")[0] or "it is not implemented"}
            if isinstance(error.__cause__, subprocess.CalledProcessError):
                return {"refusal": f"its extension does not build\n{error}", "ends": True}
            kind = "declined" if is_clean(error) else "failure"
            return {kind: f"the kernel raised an exception:\n{traceback_of(error)}"}

    def serve(self) -> None:
        if self.options.device == "cuda-sim":
            importlib.import_module("consistency_check.simulator.runtime").serve(SOCKET)
        with socket.socket(fileno=SOCKET) as connection, connection.makefile("rb") as incoming:
            while header := incoming.read(HEADER.size):
                length, schedule = HEADER.unpack(header)
                reply = self.answer(incoming.read(length), schedule)
                text = json.dumps(reply).encode() if reply else b""
                sys.stdout.flush()
                connection.sendall(HEADER.pack(len(text), 0) + text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("framework", "device", "library", "folder"):
        parser.add_argument(f"--{name}", default="")
    parser.add_argument("--load", action="append", default=[])
    # JAX would take most of a device, and there may be a worker for each core.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    Server(parser.parse_args()).serve()
