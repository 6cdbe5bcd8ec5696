"""CSV to JSON Lines beside DuckDB, and XML records beside a bare quick-xml scan."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import duckdb
from measure import ROOT, WORK, flow, flyball, peak_mib, race, require_equal_records, run_parts, table, timed
from peers import in_duckdb

SCAN = ROOT / "target" / "handwritten" / "release" / "scan_xml"
COUNT = 1_000_000
ROW = """{id, placed, status, currency, customer: .customer.name, email: .customer.email, country: .customer.country,
    quantity: .items[0].qty, price: (.items[0].price / 100 | decimal_round(2)), note: (.note | select(. != "") // "-")}"""
ELEMENT = """{"@id": .id, placed, status, customer, item: [.items[] | {"@sku": .sku, qty, price}], note}"""


def converted(name: str, expression: str, **settings: str) -> Path:
    orders, path = WORK / "orders.jsonl", WORK / name
    if not orders.exists():
        subprocess.run(flyball(ROOT / "examples" / "make-orders.yaml", count=COUNT, output=orders), check=True)
    steps: list[Mapping[str, object]] = [
        {"read_file": str(orders)},
        {"map": expression},
        {"write_file": {"path": str(path), **settings}},
    ]
    subprocess.run(flow("convert", steps), check=True)
    return path


def tables() -> None:
    source = converted("orders.csv", ROW)
    own = WORK / "own.jsonl"
    other = WORK / "other.jsonl"
    with source.open() as file:
        columns = dict.fromkeys(file.readline().strip().split(","), "VARCHAR")
    command = flow("table", [{"read_file": str(source)}, {"write_file": str(own)}])
    times = race({"own": timed(command, own), "other": in_duckdb("FROM input", source, columns, other)}, 7)
    require_equal_records(own, other)
    size = f"{source.stat().st_size / 1e6:.0f} MB of CSV"
    row = ["All cells as text", f"{times['own']:.2f}", f"{times['other']:.2f}", f"{times['own'] / times['other']:.2f}"]
    table([size, "Flyball, s", f"DuckDB {duckdb.__version__}, s", "Flyball ÷ DuckDB"], [row])


def documents() -> None:
    source, output, count = (
        converted("orders.xml", ELEMENT, root="orders", record="order"),
        WORK / "own.jsonl",
        WORK / "count.txt",
    )
    read = {"read_file": {"path": str(source), "record": "order"}}
    commands = {
        "Flyball, writing all as JSON Lines": flow("all", [read, {"write_file": str(output)}]),
        "Flyball, writing two fields": flow(
            "some", [read, {"map": '{id: ."@id", country: .customer.country}'}, {"write_file": str(output)}]
        ),
    }
    scan = {"A bare quick-xml scan": timed([SCAN, source], count, to_stdout=True)}
    times = race(scan | {name: timed(command, output) for name, command in commands.items()}, 7)
    if output.read_bytes().count(b"\n") != int(count.read_text()):
        sys.exit("the scan has found another number of orders")
    bare = next(iter(times.values()))
    rows = (
        [name, f"{seconds:.2f}", f"{seconds / bare:.2f}", f"{peak_mib(commands[name]):.0f}" if name in commands else ""]
        for name, seconds in times.items()
    )
    table([f"{source.stat().st_size / 1e6:.0f} MB of XML", "Seconds", "÷ the scan", "Peak MiB"], rows)


def main() -> None:
    parts = {"csv": tables, "xml": documents}
    run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
