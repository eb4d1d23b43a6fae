"""consistency-check runs this file by its path. It is not for people to run."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    # The program's own copy of the package speaks its protocol, whichever one is installed.
    here = Path(__file__).resolve().parent
    sys.path[:] = [str(here.parents[1]), *(entry for entry in sys.path if entry != str(here))]

    program = "kernelbench" if sys.argv[1:2] == ["module"] else "server"
    importlib.import_module(f"consistency_check.worker.{program}").main()
