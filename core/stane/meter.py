"""Turning passes over the data into a fraction done."""

import math

from core.progress import Progress


class Meter:
    """How many passes a stage will take is known only roughly.

    So the fraction moves evenly for as many as usual, then ever more slowly, and never backwards.
    """

    def __init__(self, progress: Progress) -> None:
        self.progress, self.fraction = progress, 0.0
        self.begin("reading the network", 0.0, 1)

    def begin(self, stage: str, until: float, usual_passes: float) -> None:
        self.stage, self.start, self.until = stage, self.fraction, until
        self.usual, self.passes = usual_passes, 0
        self.progress(self.fraction, stage)

    def on_pass(self) -> None:
        self.passes += 1
        x = self.passes / self.usual
        self.fraction = self.start + (self.until - self.start) * x / math.hypot(x, 0.75)
        self.progress(self.fraction, self.stage)
