"""Sweeps fixed levels of concurrency on each load, then runs `auto`, and prints Markdown."""

import argparse
import json
import statistics
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from chart import Trace, draw
from measure import ROOT, WORK, flyball, peak_mib, table

SETTLING = 5.0
JUDGED = 8.0
SWEPT = 3.0
INTERVAL = 0.1


@dataclass(frozen=True)
class Service:
    overload: str
    capacities: Sequence[int]
    latency_ms: float
    jitter: float = 0.3


@dataclass(frozen=True)
class Load:
    name: str
    # For a command, the levels to sweep. For services they are multiples of the capacity.
    levels: Sequence[float] = (0.7, 1, 1.3, 2)
    services: Sequence[Service] = field(default_factory=list)
    command: Sequence[str] = ()
    seconds_each: float = 0
    flows: int = 1


LOADS = [
    Load("CPU-bound command", (1, 2, 4, 8), command=["sh", "-c", "i=0; while [ $i -lt 9000 ]; do i=$((i+1)); done"]),
    Load("Sleeping command, 200 ms", (32, 64, 128), command=["sleep", "0.2"], seconds_each=0.2),
    Load("Lock-bound command", (1, 2, 4, 8), command=["flock", str(WORK / "lock"), "sleep", "0.02"]),
    Load("Queues, 2 at 1 ms", (1, 1.5, 2, 4), [Service("queue", [2], 1)]),
    Load("Queues, 48 at 20 ms", services=[Service("queue", [48], 20)]),
    Load("Queues, 1,000 at 500 ms, heavy jitter", services=[Service("queue", [1000], 500, 1.0)]),
    Load("Collapses, 8 at 5 ms", services=[Service("collapse", [8], 5)]),
    Load("Collapses, 300 at 100 ms, heavy jitter", services=[Service("collapse", [300], 100, 1.0)]),
    Load("Answers 429, 48 at 20 ms", (0.7, 0.9, 1, 1.3), [Service("reject", [48], 20)]),
    Load("Answers 429, 400 at 200 ms, heavy jitter", (0.7, 0.9, 1, 1.3), [Service("reject", [400], 200, 1.0)]),
    Load("Queues, 20 to 200 to 20 at 100 ms", services=[Service("queue", [20, 200, 20], 100)]),
    Load("Collapses, 8 to 80 to 8 at 15 ms", services=[Service("collapse", [8, 80, 8], 15)]),
    Load("Collapses, 20 to 200 to 20 at 50 ms", services=[Service("collapse", [20, 200, 20], 50)]),
    Load(
        "Two steps, 16 at 10 ms and 300 at 150 ms",
        services=[Service("queue", [16], 10), Service("collapse", [300], 75)],
    ),
    Load("Two flows, one service of 100 at 40 ms", (0.35, 0.5, 0.65, 1), [Service("collapse", [100], 20)], flows=2),
]


@dataclass
class Result:
    trace: Trace
    rejected: float


@contextmanager
def serving(program: Path, service: Service, capacities: Sequence[int]) -> Iterator[str]:
    flags = {
        "port": 0,
        "overload": service.overload,
        "capacity": ",".join(map(str, capacities)),
        "phase": SETTLING + JUDGED,
        "latency-ms": service.latency_ms,
        "jitter": service.jitter,
    }
    command = [sys.executable, str(program), *(f"--{name}={value}" for name, value in flags.items())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def trace_of(stats: Sequence[Path], calls: int) -> Trace:
    """Adds up the flows. The count is that of the last call, and the level that of the first."""
    flows = [[json.loads(line) for line in path.read_text().splitlines()[:-1]] for path in stats]
    moments = list(zip(*flows))
    return Trace(
        seconds=[lines[0]["seconds"] for lines in moments],
        done=[
            sum(line["steps"][calls]["done"] - line["steps"][calls]["failed"] for line in lines) for lines in moments
        ],
        level=[sum(line["steps"][1]["level"] for line in lines) for lines in moments],
        in_flight=[
            [sum(line["steps"][call + 1]["running"] for line in lines) for call in range(calls)] for lines in moments
        ],
    )


def run(load: Load, program: Path, phase: int | None, levels: Sequence[int | str], seconds: float) -> Result:
    """With a `phase`, the services stay in it."""
    with ExitStack() as stack:
        capacities = [service.capacities if phase is None else [service.capacities[phase]] for service in load.services]
        urls = [stack.enter_context(serving(program, *pair)) for pair in zip(load.services, capacities)]
        verbs: list[dict[str, object]] = [{"call_http": f"{url}/item", "retry": {"attempts": 50}} for url in urls]
        verbs = verbs or [{"run": load.command}]
        calls = [verb | {"concurrency": level} for verb, level in zip(verbs, levels)]
        flow, settings = WORK / "tuning.json", WORK / "settings.json"
        flow.write_text(json.dumps({"steps": [{"generate": {}}, *calls]}))
        settings.write_text(json.dumps({"monitors": {"every": f"{INTERVAL}s"}}))
        stats = [WORK / f"stats-{number}.jsonl" for number in range(load.flows)]
        flows = [subprocess.Popen(flyball(flow, "--config", str(settings), "--stats", str(path))) for path in stats]
        time.sleep(seconds + 3 * INTERVAL)
        for process in flows:
            if process.poll() is not None:
                sys.exit(f"{load.name}: the flow has ended")
            process.kill()
            process.wait()
        counts = [
            json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/stats")) for url in urls
        ]
        rejected = max((count["rejected"] / (count["rejected"] + count["served"]) for count in counts), default=0.0)
        return Result(trace_of(stats, len(calls)), rejected)


def sweep(load: Load, program: Path, phase: int) -> dict[tuple[int, ...], float]:
    """Calls a second at each fixed level, once the first ones are through."""
    latency = max([load.seconds_each, *(service.latency_ms / 1000 for service in load.services)])
    warm_up = 0.5 + 6 * latency
    sizes = [service.capacities[phase] for service in load.services] or [1]
    choices = [tuple(max(1, round(level * size)) for size in sizes) for level in load.levels]
    traces = {levels: run(load, program, phase, levels, warm_up + SWEPT).trace for levels in choices}
    return {levels: trace.rate(warm_up, warm_up + SWEPT) for levels, trace in traces.items()}


def judge(load: Load, program: Path, chart: Path | None) -> Iterator[tuple[list[str], float]]:
    capacities = load.services[0].capacities if load.services else [0]
    swept = {capacity: sweep(load, program, capacities.index(capacity)) for capacity in dict.fromkeys(capacities)}
    length = SETTLING + JUDGED
    auto = run(load, program, None, ["auto"] * max(1, len(load.services)), length * len(capacities))
    if chart and len(capacities) > 1:
        sweeps = {capacity: {levels[0]: rate for levels, rate in rates.items()} for capacity, rates in swept.items()}
        draw(auto.trace, [sweeps[capacity] for capacity in capacities], length, chart)
    for phase, capacity in enumerate(capacities):
        rates, start, end = swept[capacity], phase * length + SETTLING, (phase + 1) * length
        best = max(rates.values())
        # Where more gains nothing, the best level is the lowest that gets there.
        levels = [level * load.flows for level in min(levels for levels, rate in rates.items() if rate >= 0.97 * best)]
        share = auto.trace.rate(start, end) / best
        in_flight = [f"{mean:.0f}" for mean in auto.trace.mean_in_flight(start, end)]
        name = load.name if len(capacities) == 1 else f"{load.name}: phase {phase + 1}"
        cells = [
            name,
            ", ".join(map(str, levels)),
            f"{best:,.0f}",
            f"{share:.0%}",
            ", ".join(in_flight),
            f"{auto.rejected:.1%}",
        ]
        yield cells, share


def many_calls(program: Path) -> None:
    calls, report = 10_000, WORK / "report.json"
    with serving(program, Service("queue", [calls], 8000, 0), [calls]) as url:
        flow = WORK / "tuning.json"
        flow.write_text(
            json.dumps({"steps": [{"generate": calls}, {"call_http": f"{url}/item", "concurrency": calls}]})
        )
        peak = peak_mib(flyball(flow, "--report", str(report)))
    in_flight = json.loads(report.read_text())["steps"][1]["peak_concurrency"]
    table(["Calls in flight", "Peak MiB"], [[f"{in_flight:,}", f"{peak:.0f}"]])


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run tuning", description=__doc__)
    parser.add_argument("--only", action="append", help="run just the loads whose name has this text")
    parser.add_argument("--service", type=Path, default=ROOT / "examples" / "service.py")
    parser.add_argument("--chart", type=Path, help="draw the load whose capacity moves, as SVG")
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    shares: list[float] = []

    def rows() -> Iterator[list[str]]:
        for load in LOADS:
            if any(text in load.name for text in arguments.only or [""]):
                for cells, share in judge(load, arguments.service, arguments.chart):
                    shares.append(share)
                    yield cells
        if shares:
            yield ["Mean", "", "", f"{statistics.mean(shares):.0%}", "", ""]

    table(["Load", "Best fixed level", "Its calls a second", "`auto` ÷ that", "Mean in flight", "Rejected"], rows())
    if any(text in "memory" for text in arguments.only or [""]):
        many_calls(arguments.service)


if __name__ == "__main__":
    main()
