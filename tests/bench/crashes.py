"""`assert_consistent` raises the same error for a crash as for a wrong value."""

import re


def is_crash(failure: AssertionError) -> bool:
    return bool(re.search(r"Err: ctx \d+ (crashed|hung)", str(failure)))
