"""Turning passes over the data into a fraction done."""

import math

from core.progress import Progress, silent

# Each stage, and the passes that it takes on a simple network. These are also its share.
STAGES = {
    "sampling pairs": 50,
    "choosing the ranks": 250,
    "choosing the groups": 450,
    "refining the choice": 450,
    "fitting": 300,
}
_PASSES_PER_BOUNDARY = 200


class Meter:
    """How many passes a stage will take is known only roughly.

    So within a stage the fraction moves evenly for as many as expected, then ever more slowly. A
    network that took long in the stages so far is expected to take long in the next.
    """

    def __init__(self, progress: Progress = silent) -> None:
        self.progress, self.stage = progress, "reading the network"
        self.fraction = self.start = self.until = 0.0
        self.expected = self.passes = 0.0
        self.usual_so_far = self.passes_so_far = 100.0  # as if one stage had gone as usual
        self.usual = dict(STAGES)
        progress(0.0, self.stage)

    def expect_groups(self, n_groups: int) -> None:
        """The final fit tries to move every boundary, so it takes longer with many."""
        self.usual["fitting"] = STAGES["fitting"] + _PASSES_PER_BOUNDARY * (n_groups - 1)

    def begin(self, stage: str) -> None:
        """Stages come in the order of `STAGES`; any may be skipped."""
        names = list(self.usual)
        usual = self.usual[stage]
        remaining = sum(self.usual[name] for name in names[names.index(stage) :])
        self.passes_so_far += self.passes
        self.expected = usual * max(self.passes_so_far / self.usual_so_far, 1)
        self.usual_so_far += usual
        self.stage, self.start, self.passes = stage, self.fraction, 0
        self.until = self.start + (1 - self.start) * usual / remaining

    def on_pass(self) -> None:
        self.passes += 1
        share = self.passes / math.hypot(self.passes, 0.75 * self.expected)
        self.fraction = self.start + (self.until - self.start) * share
        self.progress(self.fraction, self.stage)
