"""Loads one CSV file into PostgreSQL with write_sql and with psql's copy, and over a slow link with hand settings."""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from measure import ROOT, WORK, Command, Contender, flyball, peak_mib, race, table, timed

TABLE = "flyball_bench_orders"
COLUMNS = "id bigint, customer text, placed timestamptz, total numeric(12, 2), note text"
ROUND_TRIP_MS = 5


def psql(database: str, statement: str) -> Command:
    return ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--command", statement, database]


def make_orders(rows: int) -> Path:
    path = WORK / f"orders-{rows}.csv"
    with path.open("w") as file:
        file.write("id,customer,placed,total,note\n")
        for n in range(rows):
            placed = f"2026-{n % 12 + 1:02}-{n % 28 + 1:02}T{n % 24:02}:{n % 60:02}:00Z"
            file.write(f'{n},customer {n % 9973},{placed},{n % 99991}.{n % 100:02},"gate {n % 7}, ring twice"\n')
    return path


def load(database: str, orders: Path, batch_size: int | None = None, concurrency: int | str = 1) -> Command:
    flow = WORK / f"load-{batch_size}-{concurrency}.json"
    settings: dict[str, object] = {"table": TABLE, "database": database}
    if batch_size:
        settings["batch_size"] = batch_size
    step: dict[str, object] = {"write_sql": settings}
    if concurrency != 1:
        step |= {"ordered": False, "concurrency": concurrency}
    flow.write_text(json.dumps({"params": {"input": ""}, "steps": [{"read_file": "${ $params.input }"}, step]}))
    return flyball(flow, input=orders)


@contextmanager
def delayed(database: str) -> Iterator[str]:
    """The address of the same database behind a slow link."""
    port = urlsplit(database).port
    command = [sys.executable, str(ROOT / "bench/delay.py"), str(port), str(ROUND_TRIP_MS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert proxy.stdout
            yield database.replace(f":{port}", f":{proxy.stdout.readline().strip()}")
        finally:
            proxy.kill()


def into_empty_table(database: str, command: Command, rows: int) -> Contender:
    def run() -> float:
        subprocess.run(psql(database, f"truncate {TABLE}; checkpoint"), check=True)
        seconds = timed(command, WORK / "unused")()
        if int(subprocess.check_output(psql(database, f"select count(*) from {TABLE}"))) != rows:
            sys.exit(f"{command} has not written {rows} rows")
        return seconds

    return run


def compare_with_hand_settings(database: str, orders: Path, rows: int) -> None:
    in_order: list[tuple[int | None, int | str]] = [(None, 1), (2_000, 1), (10_000, 1), (50_000, 1), (200_000, 1)]
    overlapping = [(size, count) for size in (5_000, 50_000) for count in (2, 4, 8)]
    with delayed(database) as far:
        settings = {str(setting): setting for setting in [*in_order, (None, "auto"), *overlapping]}
        commands = {name: load(far, orders, *setting) for name, setting in settings.items()}
        times = race({name: into_empty_table(database, command, rows) for name, command in commands.items()}, 3)
    seconds = {setting: times[name] for name, setting in settings.items()}
    lines = []
    for name, tuned, by_hand in (
        ("In order", (None, 1), in_order[1:]),
        ("`ordered: false`", (None, "auto"), [*in_order[1:], *overlapping]),
    ):
        best = min(by_hand, key=seconds.__getitem__)
        slowest = max(seconds[setting] for setting in by_hand)
        ratios = [f"{seconds[best] / time:.2f}" for time in (seconds[tuned], slowest)]
        lines.append([name, f"{rows / seconds[tuned]:,.0f}", f"{best[0]:,} × {best[1]}", *ratios])
    table(["Writes", "Rows a second, tuned", "Best batch × in flight", "Tuned ÷ best", "Worst ÷ best"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    started = os.environ.get("FLYBALL_POSTGRES")
    parser.add_argument("--database", default=started, required=not started, help="default: one that bench/run starts")
    database = parser.parse_args().database
    rows = 1_000_000
    WORK.mkdir(parents=True, exist_ok=True)
    orders = make_orders(rows)
    subprocess.run(psql(database, f"create table {TABLE} ({COLUMNS})"), check=True)
    try:
        commands = {
            "`write_sql`": load(database, orders),
            "`psql \\copy`": psql(database, f"\\copy {TABLE} from '{orders}' csv header"),
        }
        times = race({name: into_empty_table(database, command, rows) for name, command in commands.items()}, 5)
        peer = list(times.values())[1]
        table(
            ["Program", "Rows a second", "÷ `psql`'s"],
            ([name, f"{rows / time:,.0f}", f"{peer / time:.2f}"] for name, time in times.items()),
        )
        compare_with_hand_settings(database, orders, rows)
        peaks = ((count, peak_mib(load(database, make_orders(count)))) for count in (rows, 5 * rows))
        table(["Rows", "Peak resident memory"], ([f"{count:,}", f"{peak:.0f} MiB"] for count, peak in peaks))
    finally:
        subprocess.run(psql(database, f"drop table {TABLE}"), check=True)


if __name__ == "__main__":
    main()
