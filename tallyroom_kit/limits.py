"""The operating system's limits on a process."""

import contextlib
import resource


def allow_many_open_files() -> None:
    with contextlib.suppress(ValueError):  # macOS may refuse it.
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
