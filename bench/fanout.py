"""Batch sizes side by side, a cap beside modulo locks, and starting commands beside xargs and GNU parallel."""

import random
from collections.abc import Mapping, Sequence

from measure import WORK, Contender, flow, flow_file, flyball, race, run_parts, table, timed

THREADS = 16
ROUNDS = 3


def run_of(name: str, steps: Sequence[object]) -> Contender:
    return timed(flow(name, steps), WORK / "unused")


def heavy_tailed(count: int, least_ms: float, most_ms: float) -> list[int]:
    lengths = random.Random(1)
    return [round(min(least_ms * lengths.paretovariate(1.2), most_ms)) for _ in range(count)]


def bulk(size: object, tasks: list[int], busy_seconds: float = 0.0) -> Contender:
    """A batch sleeps for its tasks one after the other, in a thread of the pool. The time is the step's own."""
    sleep = {"run": {"command": ["sleep", "${ (.tasks | add) / 1000 }"], "into": "result"}}
    inner = [{"map": "{tasks: .}"}, sleep, {"map": ".tasks"}]
    output = WORK / "bulk.jsonl"
    steps: list[Mapping[str, object]] = [
        {"generate": 1},
        {"delay": "100ms"},
        {"map": f"{{tasks: {tasks}, start: now}}"},
        {"bulk": {"tasks": ".tasks", "batch_size": size, "steps": inner, "into": "done"}, "pool": "shared"},
        {"map": "if .done == .tasks then now - .start else error end"},
        {"write_file": str(output)},
    ]
    if busy_seconds:
        others = {"run": ["sleep", str(busy_seconds)], "pool": "shared", "concurrency": THREADS // 2}
        steps += [{"generate": THREADS // 2}, others]

    def run() -> float:
        timed(flyball(flow_file("bulk", steps, pools={"shared": {"threads": THREADS}})), output)()
        return float(output.read_text())

    return run


def tiny(size: object) -> Contender:
    batches = {"tasks": "[range(2000000)]", "batch_size": size, "steps": [{"map": "map(. * . % 7)"}]}
    return run_of(f"tiny-{size}", [{"generate": 1}, {"bulk": batches}])


def batch_sizes() -> None:
    sizes, tasks = ("auto", 1, "queue"), heavy_tailed(2000, 5, 250)
    loads = {
        "Heavy-tailed sleeps": {str(size): bulk(size, tasks) for size in sizes},
        "Longest first": {str(size): bulk(size, sorted(tasks, reverse=True)) for size in sizes},
        "Longest last": {str(size): bulk(size, sorted(tasks)) for size in sizes},
        "Half the pool busy": {str(size): bulk(size, tasks, busy_seconds=7) for size in sizes},
        "Tiny tasks": {str(size): tiny(size) for size in sizes},
    }
    times = ((name, race(contenders, ROUNDS)) for name, contenders in loads.items())
    table(
        ["Load", "`auto`", "One at a time", "`queue`", "`auto` ÷ the better"],
        (
            [name, *(f"{time:.2f}" for time in row.values()), f"{row['auto'] / min(row['1'], row['queue']):.2f}"]
            for name, row in times
        ),
    )


def caps() -> None:
    start: list[Mapping[str, object]] = [
        {"generate": 1000},
        {"map": f"{{n: ., ms: {heavy_tailed(1000, 20, 1000)}[.]}}"},
    ]
    sleep = {"run": ["sleep", "${ .ms / 1000 }"]}
    modulo = {**sleep, "concurrency": 1000, "synchronized": "lane-${ .n % 25 }"}
    contenders = {
        "`concurrency: 25`": run_of("cap", [*start, {**sleep, "concurrency": 25}]),
        "25 modulo locks": run_of("modulo", [*start, modulo]),
    }
    compare("1,000 uneven commands", contenders)


def starts() -> None:
    def peer(command: str) -> Contender:
        return timed(["sh", "-c", f"seq 5000 | {command} /bin/true"], WORK / "unused")

    commands = {"run": ["/bin/true", "${ . }"], "concurrency": 25}
    contenders = {
        "Flyball": run_of("starts", [{"generate": 5000}, commands]),
        "`xargs -P`": peer("xargs -n 1 -P 25"),
        "GNU parallel": peer("parallel -j 25"),
    }
    compare("5,000 trivial commands, 25 at a time", contenders)


def compare(title: str, contenders: Mapping[str, Contender]) -> None:
    times = race(contenders, ROUNDS)
    first = next(iter(times.values()))
    rows = ([name, f"{time:.2f}", f"{time / first:.2f}"] for name, time in times.items())
    table([title, "Seconds", "÷ the first"], rows)


def main() -> None:
    parts = {"bulk": batch_sizes, "caps": caps, "starts": starts}
    run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
