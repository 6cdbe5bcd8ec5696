"""Loads one CSV file into PostgreSQL with write_sql and with psql's copy."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from measure import WORK, Command, Contender, flyball, peak_mib, race, table, timed

TABLE = "flyball_bench_orders"
COLUMNS = "id bigint, customer text, placed timestamptz, total numeric(12, 2), note text"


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


def load(database: str, orders: Path) -> Command:
    flow = WORK / "load.json"
    steps = [{"read_file": "${ $params.input }"}, {"write_sql": {"table": TABLE, "database": database}}]
    flow.write_text(json.dumps({"params": {"input": ""}, "steps": steps}))
    return flyball(flow, input=orders)


def into_empty_table(database: str, command: Command, rows: int) -> Contender:
    def run() -> float:
        subprocess.run(psql(database, f"truncate {TABLE}; checkpoint"), check=True)
        seconds = timed(command, WORK / "unused")()
        if int(subprocess.check_output(psql(database, f"select count(*) from {TABLE}"))) != rows:
            sys.exit(f"{command} has not written {rows} rows")
        return seconds

    return run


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
        peaks = ((count, peak_mib(load(database, make_orders(count)))) for count in (rows, 5 * rows))
        table(["Rows", "Peak resident memory"], ([f"{count:,}", f"{peak:.0f} MiB"] for count, peak in peaks))
    finally:
        subprocess.run(psql(database, f"drop table {TABLE}"), check=True)


if __name__ == "__main__":
    main()
