"""What checkpoints cost, JetStream and HTTP beside their bare libraries, and three nodes beside one."""

import argparse
import json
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

from measure import ROOT, WORK, Command, flow, flyball, free_port, race, table, timed

BARE = ROOT / "target" / "release" / "examples" / "bare"
ORDER = '{id: ., customer: {id: (. % 997), country: "DK"}, items: [{sku: "SKU-1", qty: 2, price: 4995}]}'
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


def checkpoints(orders: Path | None) -> None:
    if not orders:
        orders = WORK / "orders.jsonl"
        subprocess.run(flyball(ROOT / "examples" / "make-orders.yaml", count=1_000_000, output=orders), check=True)
    job, output, state = ROOT / "bench" / "orders.yaml", WORK / "out.jsonl", WORK / "state"
    shutil.rmtree(state, ignore_errors=True)
    commands = {"The orders job": [], "With `--state`": ["--state", str(state)]}
    contenders = {
        name: timed(flyball(job, *flags, input=orders, output=output), output) for name, flags in commands.items()
    }
    compare("Seconds", race(contenders, 11))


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

    def run(is_bare: bool) -> float:
        port = free_port()
        command: Command = [BARE, "http", str(port)] if is_bare else flow("accept", [{"read_http": {"listen": port}}])
        with running(command, port):
            report = subprocess.check_output(
                ["wrk", "-t1", "-c64", "-d2s", "-s", script, f"http://127.0.0.1:{port}/"], text=True
            )
        rate = re.search(r"Requests/sec:\s+([\d.]+)", report)
        if not rate or "Non-2xx" in report:
            sys.exit(report)
        return float(rate[1])

    compare("Requests a second", race({"A bare axum handler": partial(run, True), "Flyball": partial(run, False)}, 11))


def nodes() -> None:
    messages, port = 1800, free_port()
    service: Command = [
        sys.executable,
        ROOT / "examples" / "service.py",
        f"--port={port}",
        "--capacity=1000",
        "--latency-ms=50",
    ]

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

    with running(service, port):
        compare("Messages a second", race({"One node": partial(run, 1), "Three nodes": partial(run, 3)}, 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=["checkpoints", "nats", "http", "nodes"])
    parser.add_argument("--orders", type=Path)
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    parts = {
        "checkpoints": lambda: checkpoints(arguments.orders),
        "nats": pass_through,
        "http": requests,
        "nodes": nodes,
    }
    for name in arguments.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
