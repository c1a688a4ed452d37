"""Progress bars that cost nothing until a call turns out to be long."""

import time
from typing import Any

QUIET_SECONDS = 2.0


class Progress:
    """The bar for one stage of a call that began at `started`."""

    def __init__(self, label: str, total: int, verbose: bool | None, started: float) -> None:
        self.label, self.total, self.verbose = label, total, verbose
        self.due = started if verbose else started + QUIET_SECONDS
        self.bar: Any = None

    def update(self, done: int) -> None:
        """Show that `done` of the steps are finished."""
        if self.bar is not None:
            self.bar.update(done - self.bar.n)
        elif self.verbose is not False and time.monotonic() >= self.due:
            from tqdm.auto import tqdm

            # disable=None is tqdm's own test for a terminal; its notebook bar ignores it.
            hidden = False if self.verbose else None
            self.bar = tqdm(
                desc=self.label, total=self.total, initial=done, leave=False, disable=hidden
            )

    def close(self) -> None:
        """Take the bar off the screen."""
        if self.bar is not None:
            self.bar.update(self.total - self.bar.n)
            self.bar.close()
