"""Durable steps beside DBOS and on PostgreSQL, and what a million waiting instances cost."""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from measure import ROOT, WORK, Command, flow, peak_mib, race, table, timed
from soak import Database

STATE = WORK / "state"
COUNT = 50_000
Mappings = Sequence[Mapping[str, object]]
# A wait, even of 0, ends the turn, so each step's result is synced to the disk before the next begins.
STORED_STEP = {"wait": "PT0S", "output": {"as": ". + 1"}}


def starting(tasks: Mappings, before: Mappings, after: Mappings, state: str = str(STATE)) -> Command:
    """A flow that starts a workflow of `tasks` for each message of the steps `before`."""
    head = {"dsl": "1.0.3", "namespace": "bench", "name": "bench", "version": "1.0.0"}
    named = [{f"task{index}": task} for index, task in enumerate(tasks)]
    (WORK / "workflow.json").write_text(json.dumps({"document": head, "do": named}))
    start = {"workflow": {"file": "workflow.json", "id": "${ . }"}}
    return flow("starts", [*before, start, *after], "--state", state)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def own_rate(tasks: Mappings, count: int = COUNT, state: str = str(STATE)) -> float:
    emptied(STATE)
    output = WORK / "outputs.jsonl"
    seconds = timed(starting(tasks, [{"generate": count}], [{"write_file": str(output)}], state), output)()
    if sorted(map(int, output.read_text().split())) != list(range(3, count + 3)):
        sys.exit("the outputs are wrong")
    return count / seconds


def postgres_rate(tasks: Mappings, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        database = Database(Path(folder) / "postgres")
        try:
            return own_rate(tasks, count, database.url)
        finally:
            database.control("stop")


def dbos_rate(journal: str, threads: int) -> float:
    script, database = ROOT / "bench" / "dbos_steps.py", emptied(STATE) / "dbos.sqlite"
    return float(
        subprocess.check_output([sys.executable, str(script), str(database), journal, str(threads)]).split()[-1]
    )


def steps() -> None:
    contenders = {
        "Flyball, a commit after each step": partial(own_rate, [STORED_STEP] * 3),
        "Flyball, three `set` tasks in one commit": partial(own_rate, [{"set": ". + 1"}] * 3),
        "DBOS, its defaults": partial(dbos_rate, "delete", 1),
        "DBOS, WAL": partial(dbos_rate, "wal", 1),
        "DBOS, WAL, 8 threads": partial(dbos_rate, "wal", 8),
    }
    rates = race(contenders, 3)
    best_peer = max(rate for name, rate in rates.items() if name.startswith("DBOS"))
    rows = ([name, f"{rate:,.0f}", f"{rate / best_peer:.1f}"] for name, rate in rates.items())
    table(["Program", "Workflows a second", "÷ DBOS's best"], rows)


def on_postgres(count: int) -> list[str]:
    tasks = [STORED_STEP] * 3
    rates = race({"SQLite": partial(own_rate, tasks, count), "PostgreSQL": partial(postgres_rate, tasks, count)}, 3)
    sqlite, postgres = rates["SQLite"], rates["PostgreSQL"]
    return [f"{count:,}", f"{sqlite:,.0f}", f"{postgres:,.0f}", f"{postgres / sqlite:.2f}"]


def waiting(count: int) -> list[str]:
    paid = {"with": {"type": "paid"}, "correlate": {"order": {"from": ".data", "expect": "${ . }"}}}
    tasks: Mappings = [{"listen": {"to": {"one": paid}}, "output": {"as": ".[0]"}}]
    emptied(STATE)
    peak = peak_mib(starting(tasks, [{"generate": count}], []))
    serve = starting(
        tasks,
        [{"generate": 0}],
        [{"write_file": "-"}, {"read_file": "-"}, {"signal": {"type": "paid", "id": "${ . }"}}],
    )
    seconds, start = [], time.perf_counter()
    with subprocess.Popen(
        serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0
    ) as run:
        assert run.stdin and run.stdout
        for order in random.Random(1).sample(range(count), 500):
            run.stdin.write(b"%d\n" % order)
            assert int(run.stdout.readline()) == order
            seconds.append(time.perf_counter() - start)
            start = time.perf_counter()
        resident = next(line for line in Path(f"/proc/{run.pid}/status").read_text().splitlines() if "VmHWM" in line)
    delivery, restart = statistics.median(seconds[1:]) * 1000, seconds[0] * 1000
    return [f"{count:,}", f"{peak:.0f}", f"{restart:.0f}", f"{int(resident.split()[1]) / 1024:.0f}", f"{delivery:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["steps", "postgres", "waiting"])
    only = parser.parse_args().only
    if only in (None, "steps"):
        steps()
    if only in (None, "postgres"):
        heading = ["Workflows", "SQLite, a second", "PostgreSQL, a second", "PostgreSQL ÷ SQLite"]
        table(heading, map(on_postgres, (20_000, 200_000)))
    if only in (None, "waiting"):
        heading = ["Waiting instances", "Peak MiB to start them", "Restart, ms", "Peak MiB after it", "One event, ms"]
        table(heading, map(waiting, (1000, 1_000_000)))


if __name__ == "__main__":
    main()
