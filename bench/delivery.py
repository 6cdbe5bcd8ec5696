"""What checkpoints, buffers and exactly once cost, JetStream and HTTP beside their bare libraries, and three nodes beside one."""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from measure import ROOT, WORK, Command, Contender, flow, flyball, free_port, race, table, timed

BARE = ROOT / "target" / "release" / "examples" / "bare"
ORDER = '{id: ., customer: {id: (. % 997), country: "DK"}, items: [{sku: "SKU-1", qty: 2, price: 4995}]}'
STATE = WORK / "state"
WITH_STATE = ["--state", str(STATE)]
NAMES = (f"s{number}" for number in count())


@contextmanager
def running(command: Command, port: int | None = None) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while port and socket.socket().connect_ex(("127.0.0.1", port)):
                if process.poll() is not None:
                    sys.exit(f"{command} has ended")
                time.sleep(0.01)
            yield
        finally:
            process.kill()


@contextmanager
def jetstream() -> Iterator[tuple[str, int]]:
    """Gives its address, and the port of its monitor."""
    port, monitor, store = free_port(), free_port(), WORK / "nats"
    shutil.rmtree(store, ignore_errors=True)
    with running(["nats-server", "-a", "127.0.0.1", "-p", str(port), "-m", str(monitor), "-js", "-sd", store], port):
        yield f"nats://127.0.0.1:{port}", monitor


def filled(url: str, messages: int) -> str:
    """The name of a new stream with so many orders."""
    name = next(NAMES)
    steps: list[Mapping[str, object]] = [
        {"generate": messages},
        {"map": ORDER},
        {"write_nats": {"subject": name, "url": url}},
    ]
    subprocess.run(flow("fill", steps), check=True, stderr=subprocess.DEVNULL)
    return name


def until_acknowledged(commands: Sequence[Command], monitor: int, stream: str, messages: int) -> float:
    """Messages a second, from the start of the processes until the server has all acknowledgements."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def acknowledged() -> int:
        account = json.load(opener.open(f"http://127.0.0.1:{monitor}/jsz?consumers=true"))["account_details"][0]
        own = next(detail for detail in account["stream_detail"] if detail["name"] == stream)
        return sum(consumer["ack_floor"]["stream_seq"] for consumer in own.get("consumer_detail", []))

    with ExitStack() as stack:
        start = time.perf_counter()
        for command in commands:
            stack.enter_context(running(command))
        while acknowledged() < messages:
            time.sleep(0.05)
        return messages / (time.perf_counter() - start)


def compare(unit: str, figures: Mapping[str, float]) -> None:
    first = next(iter(figures.values()))
    table(
        ["", unit, "÷ the first"], ([name, f"{value:,.2f}", f"{value / first:.2f}"] for name, value in figures.items())
    )


def afresh(contender: Contender, keeps_state: bool = False) -> Contender:
    """Each round begins with no state, and with nothing left to be written of the round before."""

    def run() -> float:
        if not keeps_state:
            shutil.rmtree(STATE, ignore_errors=True)
        os.sync()
        return contender()

    return run


def checkpoints(orders: Path | None) -> None:
    if not orders:
        orders = WORK / "orders.jsonl"
        subprocess.run(flyball(ROOT / "examples" / "make-orders.yaml", count=1_000_000, output=orders), check=True)
    job, output = ROOT / "bench" / "orders.yaml", WORK / "out.jsonl"
    shutil.rmtree(STATE, ignore_errors=True)
    commands = {"The orders job": [], "With `--state`": WITH_STATE}
    contenders = {
        name: afresh(timed(flyball(job, *flags, input=orders, output=output), output), keeps_state=True)
        for name, flags in commands.items()
    }
    then_sync: Command = ["sh", "-c", '"$@" && sync "$0"', output, *flyball(job, input=orders, output=output)]
    contenders["Without, and then `sync` of its output"] = afresh(timed(then_sync, output), keeps_state=True)
    compare("Seconds", race(contenders, 21))


def slow_service(port: int, latency_ms: int) -> Command:
    script = ROOT / "examples" / "service.py"
    return [sys.executable, script, f"--port={port}", "--capacity=1000", f"--latency-ms={latency_ms}"]


def slow_calls() -> None:
    port, output = free_port(), WORK / "out.jsonl"
    call = {"call_http": f"http://127.0.0.1:{port}/item", "concurrency": 200}
    steps = [{"generate": 2000}, call, {"write_file": str(output)}]
    commands = {"2 s calls, 200 in flight": flow("calls", steps), "With `--state`": flow("calls", steps, *WITH_STATE)}
    with running(slow_service(port, 2000), port):
        compare("Seconds", race({name: afresh(timed(command, output)) for name, command in commands.items()}, 3))


def exactly_once() -> None:
    messages, database = 300_000, os.environ["FLYBALL_POSTGRES"]

    def sql(query: str) -> str:
        return subprocess.check_output(["psql", "-qAt", database, "-c", query], text=True, stderr=subprocess.DEVNULL)

    def run(is_exact: bool) -> float:
        sql("drop table if exists orders; create table orders (id bigint, customer jsonb, items jsonb); checkpoint")
        with jetstream() as (url, monitor):
            source = filled(url, messages)
            write = {"table": "orders", "database": database, "exactly_once": is_exact}
            steps = [{"read_nats": {"subject": source, "url": url}}, {"write_sql": write}]
            start = time.perf_counter()
            with running(flow("load", steps, *WITH_STATE)):
                until_acknowledged([], monitor, source, messages)
                # A message is acknowledged once it is in the log, which is before it is in the table.
                while int(sql("select count(*) from orders")) < messages:
                    time.sleep(0.02)
                return messages / (time.perf_counter() - start)

    contenders = {"At least once": afresh(partial(run, False)), "Exactly once": afresh(partial(run, True))}
    compare("Messages a second", race(contenders, 5))


def buffers() -> None:
    messages, source, output = 2_000_000, WORK / "padded.jsonl", WORK / "out.jsonl"
    padded = {"map": ORDER + ' | .note = "x" * (300 - (tojson | length) - 10)'}
    subprocess.run(flow("pad", [{"generate": messages}, padded, {"write_file": str(source)}]), check=True)
    loads: dict[str, list[Mapping[str, object]]] = {
        "Copied from file to file": [{"read_file": str(source)}],
        "Changed by a `map`": [{"read_file": str(source)}, {"map": ".id += 1"}],
    }
    for name, steps in loads.items():
        write = {"write_file": str(output)}
        commands = {
            name: flow("direct", [*steps, write], *WITH_STATE),
            "Through a `buffer`": flow("buffered", [*steps, {**write, "buffer": "10GiB"}], *WITH_STATE),
        }
        seconds = race({name: afresh(timed(command, output)) for name, command in commands.items()}, 7)
        compare("Messages a second", {name: messages / time for name, time in seconds.items()})

    # Nothing reads its output until all is in the buffer.
    waiting = (5 << 30) // 300
    note = {"map": '{id: ., note: ("x" * 275)}'}
    command = flow("full", [{"generate": waiting}, note, {"write_file": "-", "buffer": "20GiB"}], *WITH_STATE)
    shutil.rmtree(STATE, ignore_errors=True)
    report = WORK / "memory.txt"
    with subprocess.Popen(
        ["/usr/bin/time", "--format=%M", "--output", report, *command], stdout=subprocess.PIPE
    ) as run:
        size, earlier = 0, -1
        while size != earlier or size < 5 << 30:
            time.sleep(2)
            size, earlier = sum(file.stat().st_size for file in STATE.glob("buffers/*/*/*")), size
        lines = int(subprocess.check_output(["wc", "-l"], stdin=run.stdout))
    if run.returncode != 0 or lines != waiting:
        sys.exit(f"{lines} of {waiting} messages have come through")
    table(
        ["Messages waiting", "GiB on disk", "Peak MiB"],
        [[f"{waiting:,}", f"{size / 2**30:.1f}", f"{int(report.read_text()) / 1024:.0f}"]],
    )


def pass_through() -> None:
    messages = 200_000

    def run(is_bare: bool) -> float:
        with jetstream() as (url, monitor):
            source, target = filled(url, messages), filled(url, 1)
            steps = [{"read_nats": {"subject": source, "url": url}}, {"write_nats": {"subject": target, "url": url}}]
            command: Command = [BARE, "nats", url, source, target, str(messages)] if is_bare else flow("copy", steps)
            return until_acknowledged([command], monitor, source, messages)

    compare(
        "Messages a second", race({"A bare async-nats loop": partial(run, True), "Flyball": partial(run, False)}, 7)
    )


def requests() -> None:
    script = WORK / "post.lua"
    script.write_text("""wrk.method = "POST"; wrk.body = '{"id":1,"items":[{"sku":"SKU-1","qty":2,"price":4995}]}'""")

    port, output = free_port(), WORK / "out.jsonl"

    def run(command: Command) -> float:
        output.unlink(missing_ok=True)
        with running(command, port):
            report = subprocess.check_output(
                ["wrk", "-t1", "-c64", "-d2s", "-s", script, f"http://127.0.0.1:{port}/"], text=True
            )
        rate = re.search(r"Requests/sec:\s+([\d.]+)", report)
        if not rate or "Non-2xx" in report:
            sys.exit(report)
        return float(rate[1])

    read = {"read_http": {"listen": port}}
    bare: Command = [BARE, "http", str(port)]
    to_file = [read, {"write_file": str(output)}]
    for commands in (
        {"A bare axum handler": bare, "Flyball": flow("accept", [read])},
        {
            "To a file": flow("keep", to_file),
            "With `--state`": flow("keep", to_file, *WITH_STATE),
            "And `dedupe`": flow("unique", [read, {"dedupe": "$meta.id"}, to_file[1]], *WITH_STATE),
        },
    ):
        rates = race({name: afresh(partial(run, command)) for name, command in commands.items()}, 7)
        compare("Requests a second", rates)


def nodes() -> None:
    messages, port = 1800, free_port()

    def run(processes: int) -> float:
        with jetstream() as (url, monitor):
            source = filled(url, messages)
            call = {"call_http": f"http://127.0.0.1:{port}/item", "concurrency": 10, "ordered": False}
            return until_acknowledged(
                [flow("node", [{"read_nats": {"subject": source, "url": url}}, call])] * processes,
                monitor,
                source,
                messages,
            )

    with running(slow_service(port, 50), port):
        compare("Messages a second", race({"One node": partial(run, 1), "Three nodes": partial(run, 3)}, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", action="append", choices=["checkpoints", "calls", "once", "buffers", "nats", "http", "nodes"]
    )
    parser.add_argument("--orders", type=Path)
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    parts = {
        "checkpoints": lambda: checkpoints(arguments.orders),
        "calls": slow_calls,
        "once": exactly_once,
        "buffers": buffers,
        "nats": pass_through,
        "http": requests,
        "nodes": nodes,
    }
    for name in arguments.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
