"""Other programs that do the same jobs."""

import time
from collections.abc import Mapping
from pathlib import Path

import duckdb
from measure import ROOT, Contender, timed

PEERS = ROOT / "target" / "peers"


def in_duckdb(query: str, source: Path, columns: Mapping[str, str], output: Path) -> Contender:
    """The time of `query` alone, in which `input` is the file. DuckDB is told its schema, so it has nothing to find out."""
    schema = ", ".join(f"'{name}': '{kind}'" for name, kind in columns.items())
    if source.suffix == ".csv":
        read = f"read_csv('{source}', columns = {{{schema}}}, header = true, auto_detect = false)"
    else:
        read = f"read_json('{source}', columns = {{{schema}}}, format = 'newline_delimited')"

    def run() -> float:
        output.unlink(missing_ok=True)
        with duckdb.connect() as connection:
            connection.execute(f"CREATE VIEW input AS FROM {read}")
            start = time.perf_counter()
            connection.execute(f"COPY ({query}) TO '{output}' (FORMAT json)")
            return time.perf_counter() - start

    return run


def in_simdjson(orders: Path, output: Path) -> Contender:
    return timed([PEERS / "simdjson" / "orders", orders, output], output)


def in_camel(orders: Path, output: Path) -> Contender:
    classes = f"{PEERS}/camel:{PEERS}/camel/lib/*"
    return timed(["java", "-XX:+UseParallelGC", "-cp", classes, "Orders", orders, output], output)


def in_benthos(orders: Path, output: Path) -> Contender:
    benthos = PEERS / "benthos" / "benthos"
    settings = ROOT / "bench" / "benthos" / "orders.yaml"
    return timed(["env", f"INPUT={orders}", f"OUTPUT={output}", benthos, "run", settings], output)
