"""Measures Flyball beside its peers, checks that all give the same output, and prints Markdown."""

import argparse
import filecmp
import itertools
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from files import documents
from measure import ROOT, WORK, Command, flow_file, flyball, peak_mib, race, require_equal_in_any_order, table, timed
from peers import in_benthos, in_camel, in_duckdb, in_simdjson
from shapes import shapes

ORDERS_FLOW = ROOT / "bench" / "orders.yaml"
OUTPUT = WORK / "out.jsonl"

ORDERS_QUERY = """SELECT id, customer.id AS customer, customer.country AS country,
    list_sum(list_transform(items, lambda i: i.qty * i.price))::BIGINT AS total FROM input WHERE status != 'cancelled'"""
ORDERS_COLUMNS = {
    "id": "BIGINT",
    "status": "VARCHAR",
    "customer": "STRUCT(id BIGINT, country VARCHAR)",
    "items": "STRUCT(qty BIGINT, price BIGINT)[]",
}

EXPRESSIONS = [
    ".total = (.items | map(.qty * .price) | add)",
    ".items[].price |= . + 100",
    "del(.note, .customer.email)",
    '"\\(.id): \\(.customer.country | ascii_downcase) \\(.items | map(.sku | ltrimstr("SKU-")) | join("+"))"',
    '.customer.email | capture("(?<user>[a-z]+)(?<number>[0-9]+)@(?<host>.+)")',
    '.note |= gsub("[^a-z]+"; "-")',
    "reduce .items[] as $item ({}; .[$item.sku] += $item.qty)",
    ".customer |= with_entries(.key |= ascii_upcase)",
    ".items | sort_by(-.price) | map(.sku)",
    ".items | group_by(.qty % 2) | map({odd: (.[0].qty % 2 == 1), worth: (map(.price) | add)})",
]


def head(orders: Path, lines: int) -> Path:
    path = WORK / f"first-{lines}.jsonl"
    with orders.open("rb") as source:
        path.write_bytes(b"".join(itertools.islice(source, lines)))
    return path


def require_same(ours: Path, theirs: Path) -> None:
    if not filecmp.cmp(ours, theirs, shallow=False):
        sys.exit(f"{ours} and {theirs} differ")


def ratios(title: str, seconds: Mapping[str, float]) -> None:
    rows = ([name, f"{took:.2f}", f"{seconds['Flyball'] / took:.2f}"] for name, took in seconds.items())
    table([title, "Seconds", "Flyball's time ÷ this"], rows)


def orders_job(orders: Path, rounds: int) -> None:
    ours = flyball(ORDERS_FLOW, input=orders, output=OUTPUT)
    limit = WORK / "handwritten.jsonl"
    cpus = sorted(os.sched_getaffinity(0))
    contenders = {
        "Flyball": timed(ours, OUTPUT),
        "Flyball on one core": timed(["taskset", "-c", str(cpus[0]), *ours], OUTPUT),
        "DuckDB": in_duckdb(ORDERS_QUERY, orders, ORDERS_COLUMNS, WORK / "duckdb.jsonl"),
        "Hand-written Rust": timed([ROOT / "target/handwritten/release/handwritten", orders, limit], limit),
        "Hand-written C++ on simdjson": in_simdjson(orders, WORK / "simdjson.jsonl"),
    }
    seconds = race(contenders, rounds)
    require_same(OUTPUT, limit)
    require_same(OUTPUT, WORK / "duckdb.jsonl")
    require_same(OUTPUT, WORK / "simdjson.jsonl")
    ratios(f"Orders job, {len(cpus)} cores", seconds)


def integration_peers(orders: Path, rounds: int) -> None:
    contenders = {
        "Flyball": timed(flyball(ORDERS_FLOW, input=orders, output=OUTPUT), OUTPUT),
        "Camel": in_camel(orders, WORK / "camel.jsonl"),
        "Benthos": in_benthos(orders, WORK / "benthos.jsonl"),
    }
    seconds = race(contenders, min(rounds, 3))
    require_equal_in_any_order(OUTPUT, WORK / "camel.jsonl")
    require_equal_in_any_order(OUTPUT, WORK / "benthos.jsonl")
    ratios("Orders job", seconds)


def expressions(orders: Path, rounds: int) -> None:
    sample, theirs = head(orders, 200_000), WORK / "jq.jsonl"

    def row(expression: str) -> list[str]:
        flow = flow_file("flow", [{"read_file": str(sample)}, {"map": expression}, {"write_file": "-"}])
        ours, peer = timed(flyball(flow), OUTPUT, True), timed(["jq", "-c", expression, sample], theirs, True)
        seconds = race({"ours": ours, "jq": peer}, min(rounds, 3))
        require_same(OUTPUT, theirs)
        return [f"`{expression}`", f"{seconds['ours']:.2f}", f"{seconds['jq'] / seconds['ours']:.0f}"]

    version = subprocess.check_output(["jq", "--version"], text=True).strip()
    table(["Expression, 200,000 orders", "Seconds", f"Times as fast as {version}"], map(row, EXPRESSIONS))


def models(_orders: Path, rounds: int) -> None:
    flow = flow_file("flow", [{"generate": 1_000_000}, *[{"map": ". + 1"}] * 20, {"write_file": str(OUTPUT)}])
    names = ["automatic", "manual", "dedicated", "dynamic"]
    seconds = race({name: timed(flyball(flow, "--threading-model", name), OUTPUT) for name in names}, rounds)
    best = min(seconds[name] for name in names[1:])
    rows = ([f"`{name}`", f"{took:.2f}", f"{took / best:.2f}"] for name, took in seconds.items())
    table(["20 trivial steps, 1,000,000 messages", "Seconds", "÷ the best fixed model"], rows)


def footprint(orders: Path, rounds: int) -> None:
    tenfold: Command = ["cat", *[orders] * 10]
    piped = flyball(ORDERS_FLOW, input="-", output="-")
    peaks = {
        "The orders, file to file": peak_mib(flyball(ORDERS_FLOW, input=orders, output=OUTPUT)),
        "Ten times the orders, piped": peak_mib(piped, tenfold),
        "The same, with the output unread for 5 s": peak_mib(piped, tenfold, stall=5),
    }
    table(["Orders job", "Peak MiB"], ([name, f"{peak:.0f}"] for name, peak in peaks.items()))

    one = head(orders, 1)
    ours, peer = timed(flyball(ORDERS_FLOW, input=one, output=OUTPUT), OUTPUT), timed(["jq", ".id", one], OUTPUT)
    seconds = race({"Flyball": ours, "jq": peer}, 5 * rounds)
    table(["One order", "Milliseconds"], ([name, f"{took * 1000:.1f}"] for name, took in seconds.items()))


def monitors(orders: Path, _rounds: int) -> None:
    """Counts instructions, because the difference is far below the noise of a clock."""
    sample, counts = head(orders, 200_000), WORK / "cachegrind.out"

    def instructions(*flags: str) -> int:
        counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}"]
        subprocess.run(
            [*counter, *flyball(ORDERS_FLOW, *flags, input=sample, output=OUTPUT)], check=True, capture_output=True
        )
        return int(counts.read_text().rpartition("summary:")[2])

    counts_of = race(
        {"plain": instructions, "monitored": partial(instructions, "--stats", str(WORK / "stats.jsonl"))}, 5
    )
    plain, monitored = counts_of.values()
    rows = [
        ["Without monitors", f"{plain / 1e6:,.0f}", ""],
        ["With `--stats`", f"{monitored / 1e6:,.0f}", f"{monitored / plain - 1:+.1%}"],
    ]
    table(["Orders job, 200,000 orders", "Million instructions", "Added"], rows)


PARTS: dict[str, Callable[[Path, int], None]] = {
    "orders": orders_job,
    "peers": integration_peers,
    "shapes": lambda _orders, rounds: shapes(rounds),
    "xml": lambda _orders, _rounds: documents(),
    "expressions": expressions,
    "models": models,
    "footprint": footprint,
    "monitors": monitors,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run speed", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument("--orders", type=Path, help="orders to use in place of a million made-up ones")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    orders = arguments.orders.resolve() if arguments.orders else WORK / "orders.jsonl"
    if not arguments.orders:
        subprocess.run(flyball(ROOT / "examples" / "make-orders.yaml", output=orders), check=True)
    for name in arguments.only or PARTS:
        PARTS[name](orders, arguments.rounds)


if __name__ == "__main__":
    main()
