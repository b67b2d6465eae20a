"""What a folder counts about itself. Nothing is by candidate or place."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class FoldMeter:
    folds: int = 0  # Those that found nothing new are among them.
    failures: int = 0
    seconds: float = 0
    succeeded_at: float = 0
    epoch: int = 0
    votes: int = 0
    final: bool = False

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Goes around one fold."""
        began = time.monotonic()
        try:
            yield
        except Exception:
            self.failures += 1
            raise
        finally:
            self.seconds += time.monotonic() - began
        self.folds += 1
        self.succeeded_at = time.time()
