"""How well `task_graph` schedules, how well `timeline` predicts, and what a large graph costs."""

import heapq
import json
import random
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypedDict

from measure import FLYBALL, WORK, flow, peak_mib, run_parts, table

GRAPHS = 200
LIMITS = [2, 4, 8, 16]
SLEEP = {"delay": "${ .seconds }s", "synchronized": "${ .lock }"}


class Task(TypedDict):
    id: int
    needs: list[int]
    seconds: float
    lock: str | None


def graph(seed: int, locks: int = 0) -> list[Task]:
    """From 30 to 200 tasks, in a random order. Each needs up to three others from a window before it."""
    chance = random.Random(seed)
    count = chance.randint(30, 200)
    window = chance.randint(5, count)
    spread = chance.uniform(0.3, 1.2)
    tasks: list[Task] = []
    for number in range(count):
        earlier = range(max(0, number - window), number)
        needs = chance.sample(earlier, min(len(earlier), chance.randint(0, 3)))
        lock = str(chance.randrange(locks)) if locks and chance.random() < 0.3 else None
        seconds = round(0.1 * chance.lognormvariate(0, spread), 3)
        tasks.append({"id": number, "needs": needs, "seconds": seconds, "lock": lock})
    chance.shuffle(tasks)
    return tasks


def longest_paths(tasks: list[Task], weight: Callable[[Task], float]) -> dict[int, float]:
    """For each task, the longest path that ends with it."""
    paths: dict[int, float] = {}
    for task in sorted(tasks, key=lambda task: task["id"]):
        paths[task["id"]] = weight(task) + max((paths[need] for need in task["needs"]), default=0)
    return paths


def lower_bound(tasks: list[Task], limit: int) -> float:
    critical = max(longest_paths(tasks, lambda task: task["seconds"]).values())
    return max(critical, sum(task["seconds"] for task in tasks) / limit)


def first_in_first_out(tasks: list[Task], limit: int) -> float:
    """Worked out, and so without any overhead. Needs that are not among `tasks` count as done."""
    left = {task["id"] for task in tasks}
    waiting = list(tasks)
    ready: list[Task] = []
    running: list[tuple[float, int]] = []
    now = 0.0
    while left:
        ready += [task for task in waiting if left.isdisjoint(task["needs"])]
        waiting = [task for task in waiting if not left.isdisjoint(task["needs"])]
        while ready and len(running) < limit:
            task = ready.pop(0)
            heapq.heappush(running, (now + task["seconds"], task["id"]))
        now, ended = heapq.heappop(running)
        left.remove(ended)
    return now


def level_by_level(tasks: list[Task], limit: int) -> float:
    levels = longest_paths(tasks, lambda _: 1)
    stages = ([task for task in tasks if levels[task["id"]] == level] for level in set(levels.values()))
    return sum(first_in_first_out(stage, limit) for stage in stages)


def span(results: list[dict[str, Any]]) -> float:
    starts = [datetime.fromisoformat(result["started"]).timestamp() for result in results]
    return float(max(start + result["seconds"] for start, result in zip(starts, results, strict=True)) - min(starts))


def run(graphs: list[list[Task]], limit: int, *flags: str) -> list[float]:
    """The seconds of each. They all run at once, since their tasks only wait."""
    source = WORK / "graphs.jsonl"
    source.write_text("".join(json.dumps({"tasks": tasks}) + "\n" for tasks in graphs))
    settings = {"max_parallel": limit, "estimate": ".seconds", "steps": [SLEEP]}
    steps = [{"read_file": str(source)}, {"task_graph": settings, "concurrency": GRAPHS}, {"write_file": "-"}]
    output = subprocess.run(flow("graphs", steps, *flags), stdout=subprocess.PIPE, check=True).stdout
    return [span(json.loads(line)) for line in output.splitlines()]


def scheduling() -> None:
    ratios: dict[str, list[float]] = {"Flyball": [], "First in, first out": [], "Level by level": []}
    for first, limit in enumerate(LIMITS):
        graphs = [graph(seed) for seed in range(first, GRAPHS, len(LIMITS))]
        for tasks, seconds in zip(graphs, run(graphs, limit), strict=True):
            times = [seconds, first_in_first_out(tasks, limit), level_by_level(tasks, limit)]
            for column, taken in zip(ratios.values(), times, strict=True):
                column.append(taken / lower_bound(tasks, limit))
    rows = [[name, f"{statistics.mean(column):.3f}", f"{max(column):.2f}"] for name, column in ratios.items()]
    table(["Time ÷ the bound", "Mean", "Worst"], rows)


def fresh_state(name: str) -> list[str]:
    shutil.rmtree(WORK / name, ignore_errors=True)
    return ["--state", str(WORK / name)]


def predicting() -> None:
    rows = []
    for locks in [0, 3]:
        errors = []
        for seed in range(3):
            graphs = [graph(GRAPHS + seed, locks)]
            state = fresh_state("graph-state")
            run(graphs, 8, *state)
            for limit in [4, 16]:
                asked = [str(FLYBALL), "timeline", *state, "--json", "--max-parallel", str(limit)]
                predicted = json.loads(subprocess.check_output(asked))["predicted_seconds"]
                errors.append(abs(predicted / run(graphs, limit, *fresh_state("other-graph-state"))[0] - 1))
        rows.append([str(locks), f"{statistics.mean(errors):.1%}", f"{max(errors):.1%}"])
    table(["Locks", "Mean error of the prediction", "Worst"], rows)


def scaling() -> None:
    rows = []
    for count in [10_000, 100_000]:
        chance = random.Random(count)
        needs = ([f"t{chance.randrange(number)}" for _ in range(min(number, 3))] for number in range(count))
        source = WORK / "large-graph.json"
        source.write_text(
            json.dumps({"tasks": [{"id": f"t{number}", "needs": ids} for number, ids in enumerate(needs)]})
        )
        steps = [{"read_file": str(source)}, {"task_graph": {"max_parallel": 64, "steps": [{"map": ".id"}]}}]
        row = [f"{count:,}"]
        for flags in [[], fresh_state("graph-state")]:
            start = time.perf_counter()
            mib = peak_mib(flow("large-graph-flow", steps, *flags))
            row += [f"{time.perf_counter() - start:.2f}", f"{mib:.0f}"]
        rows.append(row)
    table(["Tasks", "Seconds", "MiB", "Seconds with `--state`", "MiB"], rows)


def main() -> None:
    parts = {"scheduling": scheduling, "predicting": predicting, "scaling": scaling}
    run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
