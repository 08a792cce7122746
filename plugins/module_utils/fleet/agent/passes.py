"""Takes one pass after another, and keeps what the probes and the metrics need to know of them."""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime, timezone
from threading import Event

from ...core.progress import shown_by
from ..report.metrics import render_metrics
from ..report.model import ClusterReport, RunReport, Status
from ..report.terminal import summary_lines

_SETTLE_SECONDS = 1  # Changes come in bursts.
_LONGEST_SILENCE = 300


class Passes:
    def __init__(self, reconcile: Callable[[], ClusterReport], interval: float, log: Callable[[str], None]) -> None:
        self.due = Event()
        self.metrics = ""
        self.has_worked = False  # A pass has got as far as its items.
        self._reconcile = reconcile
        self._interval = interval
        self._log = log
        self._last_sign_of_life = time.monotonic()
        self._last_lines: list[str] = []

    @property
    def is_alive(self) -> bool:
        """A long wait for a rollout shows its progress, and so counts as life."""
        return time.monotonic() - self._last_sign_of_life < self._interval + _LONGEST_SILENCE

    def run(self, stopped: Event) -> None:
        while not stopped.is_set():
            self.due.clear()
            next_regular = time.monotonic() + self._interval
            self.take_one()
            self.due.wait(next_regular - time.monotonic())
            stopped.wait(_SETTLE_SECONDS)

    def take_one(self) -> None:
        with shown_by(self._show_progress):
            cluster = self._reconcile()
        run, now = RunReport((cluster,)), datetime.now(timezone.utc)
        self.metrics = render_metrics(run, now, self.metrics)
        self.has_worked |= not any(step.other_failures() for step in cluster.steps)
        self._last_sign_of_life = time.monotonic()
        lines = summary_lines(run)
        if lines != self._last_lines or cluster.status is Status.CHANGED:  # A quiet cluster has a quiet log.
            self._log("\n".join([f"{now:%Y-%m-%dT%H:%M:%SZ} {lines[0]}", *lines[1:]]))
        self._last_lines = lines

    def _show_progress(self, text: str) -> None:
        self._last_sign_of_life = time.monotonic()
        self._log(text)
