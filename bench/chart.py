"""A run's level and throughput over time, and their picture."""

import bisect
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


@dataclass
class Trace:
    seconds: Sequence[float]
    done: Sequence[int]
    level: Sequence[int]
    in_flight: Sequence[Sequence[int]]

    def moment(self, seconds: float) -> int:
        return min(bisect.bisect(self.seconds, seconds), len(self.seconds) - 1)

    def rate(self, start: float, end: float) -> float:
        first, last = self.moment(start), self.moment(end)
        return (self.done[last] - self.done[first]) / (self.seconds[last] - self.seconds[first])

    def mean_in_flight(self, start: float, end: float) -> list[float]:
        return [statistics.mean(step) for step in zip(*self.in_flight[self.moment(start) : self.moment(end)])]


def draw(trace: Trace, sweeps: Sequence[Mapping[int, float]], phase_seconds: float, path: Path) -> None:
    """`sweeps` has, for each phase, the calls a second at each fixed level."""
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    axes = figure.subplot_mosaic("LS;TS", width_ratios=[2, 1])
    level, throughput, swept = axes["L"], axes["T"], axes["S"]
    edges = [phase * phase_seconds for phase in range(len(sweeps) + 1)]
    level.plot(trace.seconds, trace.level, label="auto")
    level.stairs(
        [max(rates, key=lambda fixed: rates[fixed]) for rates in sweeps],
        edges,
        baseline=None,
        color="black",
        linestyle="--",
        label="best fixed",
    )
    level.set(ylabel="level", ylim=(0, None))
    level.legend()
    times = [0.5 * half for half in range(1, int(2 * edges[-1]))]
    throughput.plot(times, [trace.rate(time - 0.5, time) for time in times])
    throughput.stairs([max(rates.values()) for rates in sweeps], edges, baseline=None, color="black", linestyle="--")
    throughput.set(xlabel="seconds", ylabel="calls a second", ylim=(0, None))
    for phase, rates in enumerate(sweeps):
        if rates not in sweeps[:phase]:
            swept.plot(list(rates), list(rates.values()), marker="o", label=f"phase {phase + 1}")
    swept.set(xlabel="fixed level", ylabel="calls a second", xscale="log", ylim=(0, None))
    swept.legend()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
