"""A server's idle jobs, a light job beside a heavy one, the cost of being watched, and its memory over many jobs."""

import http.client
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from measure import FLYBALL, ROOT, WORK, flyball, free_port, run_parts, table

TOKEN = "a-token-for-the-benchmark"
FOLDER = WORK / "server"
WAITING = "do: [paid: {listen: {to: {one: {with: {type: paid}}}}}]"


class Server:
    def __init__(self, process: subprocess.Popen[bytes], port: int) -> None:
        self.process, self.port, self.connection = process, port, http.client.HTTPConnection("127.0.0.1", port)

    def ask(self, method: str, path: str, body: object = None) -> bytes:
        self.connection.request(method, path, json.dumps(body) if body else None, {"Authorization": f"Bearer {TOKEN}"})
        response = self.connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            sys.exit(f"{path}: {answer.decode()}")
        return answer

    def submit(self, text: str, **more: object) -> str:
        return str(
            json.loads(self.ask("POST", "/api/v1/jobs", {"file": "f.yaml", "files": {"f.yaml": text}, **more}))["id"]
        )

    def cancel(self, job: str) -> None:
        self.ask("POST", f"/api/v1/jobs/{job}/cancel")

    def status(self, label: str) -> float:
        return float(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{label}:")[1].split()[0])

    def cpu_seconds(self) -> float:
        metric = re.search(rb"^process_cpu_seconds_total (.*)", self.ask("GET", "/metrics"), re.MULTILINE)
        return float(metric[1]) if metric else sys.exit("there is no CPU time")


@contextmanager
def serving(wrapper: Sequence[str] = ()) -> Iterator[Server]:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    port, environment = free_port(), {**os.environ, "FLYBALL_TOKEN": TOKEN, "XDG_STATE_HOME": str(FOLDER)}
    command = [*wrapper, str(FLYBALL), "serve", "--listen", str(port)]
    with subprocess.Popen(command, cwd=FOLDER, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            while not (FOLDER / ".flyball" / "address").exists() and process.poll() is None:
                time.sleep(0.01)
            yield Server(process, port)
        finally:
            process.terminate()


def applying() -> None:
    flow = (ROOT / "examples" / "orders.yaml").read_text()
    cases = (ROOT / "examples" / "orders.test.yaml").read_text()
    rows = []
    for count in [200, 2000]:
        with serving() as server:
            (FOLDER / "flows").mkdir()
            shutil.copytree(ROOT / "examples", FOLDER / "examples")
            for number in range(count):
                own = flow.replace("price-orders", f"orders-{number}").replace("output: out", f"output: out/{number}")
                (FOLDER / "flows" / f"orders-{number}.yaml").write_text(own)
                (FOLDER / "flows" / f"orders-{number}.test.yaml").write_text(cases)
            environment = {**os.environ, "FLYBALL_TOKEN": TOKEN, "FLYBALL_SERVER": f"127.0.0.1:{server.port}"}
            seconds = []
            for expected in ["created"] + ["unchanged"] * 5:
                start = time.perf_counter()
                printed = subprocess.check_output([FLYBALL, "apply", FOLDER / "flows", "--json"], env=environment)
                seconds.append(time.perf_counter() - start)
                if len(json.loads(printed)[expected]) != count:
                    sys.exit(f"not all are {expected}")
            rows.append([f"{count:,}", f"{seconds[0]:.2f}", f"{statistics.median(seconds[1:]):.2f}"])
    table(["Flows", "All new, s", "All unchanged, s"], rows)


def idle() -> None:
    rest, port = "map: '{id: .}', write_file: NAME.jsonl]", free_port()
    kinds = {
        "`generate` once an hour": "steps: [generate: {every: 1h}, " + rest,
        "`generate` by `cron`": "steps: [generate: {cron: '0 0 1 1 *'}, " + rest,
        "`read_http`": f"steps: [read_http: {{listen: {port}, path: NAME}}, " + rest,
        "A drop folder": "steps: [read_file: {path: NAME/*.csv, watch: true}, " + rest,
        "A waiting workflow": "document: {dsl: 1.0.3, namespace: bench, name: NAME, version: 1.0.0}\n" + WAITING,
    }

    def row(kind: str, text: str) -> list[str]:
        with serving() as server:
            for name in (f"job-{number}" for number in range(500)):
                (FOLDER / name).mkdir()
                server.submit(text.replace("NAME", name))
            time.sleep(5)
            before, start = server.cpu_seconds(), time.perf_counter()
            time.sleep(20)
            share = (server.cpu_seconds() - before) / (time.perf_counter() - start)
            return [kind, f"{share:.2%}", f"{server.status('VmRSS') / 1024:.0f}", f"{server.status('Threads'):.0f}"]

    table(["500 idle jobs", "Of one core", "MiB", "Threads"], (row(*kind) for kind in kinds.items()))


def fairness() -> None:
    def percentile(port: int) -> float:
        connection, times = http.client.HTTPConnection("127.0.0.1", port), []
        for _ in range(1500):
            start = time.perf_counter()
            connection.request("POST", "/", '{"qty": 2, "price": 3}')
            if connection.getresponse().read() != b"6":
                sys.exit("the light job has answered wrongly")
            times.append(time.perf_counter() - start)
            time.sleep(0.003)
        return 1000 * statistics.quantiles(times, n=100)[98]

    heavy = "steps: [generate: {}, map: 'reduce range(%d + . %% 2) as $n (0; . + $n)', filter: . < 0]"
    loads = {
        "Nothing": [],
        "A job with short messages": [100],
        "A job with long ones": [3_000_000],
        "Three such jobs": [3_000_000] * 3,
    }
    with serving() as server:
        port, figures = free_port(), {}
        server.submit(f"steps: [read_http: {{listen: {port}}}, map: .qty * .price, reply: {{}}]")
        for name, lengths in loads.items():
            jobs = [server.submit(heavy % length) for length in lengths]
            time.sleep(1)
            before, start = server.cpu_seconds(), time.perf_counter()
            figures[name] = percentile(port), (server.cpu_seconds() - before) / (time.perf_counter() - start)
            for job in jobs:
                server.cancel(job)
    alone = figures["Nothing"][0]
    rows = ([name, f"{cores:.2f}", f"{late:.1f}", f"{late - alone:.1f}"] for name, (late, cores) in figures.items())
    table(["Beside the light job", "Cores in use", "Its 99th percentile, ms", "Added"], rows)


def watching() -> None:
    orders, counts = WORK / "some-orders.jsonl", WORK / "cachegrind.out"
    subprocess.run(flyball(ROOT / "examples" / "make-orders.yaml", count=400_000, output=orders), check=True)

    def console(server: Server, is_over: threading.Event) -> None:
        while not is_over.wait(1):
            server.ask("GET", "/console/jobs/orders")

    def tap(server: Server, _: threading.Event) -> None:
        if not server.ask("GET", "/api/v1/jobs/orders/tap?step=filter-2"):
            sys.exit("the tap has given nothing")

    def instructions(watch: Callable[[Server, threading.Event], object]) -> float:
        with serving(
            ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--fair-sched=yes", f"--cachegrind-out-file={counts}"]
        ) as server:
            server.submit((ROOT / "bench" / "orders.yaml").read_text(), id="orders", params={"input": str(orders)})
            is_over = threading.Event()
            watcher = threading.Thread(target=partial(watch, server, is_over))
            watcher.start()
            while not (FOLDER / "out.jsonl").exists():
                time.sleep(0.05)
            is_over.set()
            watcher.join()
        return int(counts.read_text().split("summary:")[1]) / 1e6

    watchers: Mapping[str, Callable[[Server, threading.Event], object]] = {
        "Nobody": lambda *_: None,
        "The console": console,
        "A tap": tap,
    }
    figures = {name: instructions(watch) for name, watch in watchers.items()}
    rows = ([name, f"{count:,.0f}", f"{count / figures['Nobody'] - 1:.1%}"] for name, count in figures.items())
    table(["Who watches", "Million instructions", "Added"], rows)


def rounds() -> None:
    flows = [
        "steps: [generate: {every: 1h}, map: . + 1, write_file: out.jsonl]",
        "steps: [generate: {}, filter: . < 0]",
    ]

    def rows(server: Server) -> Iterator[list[str]]:
        for number in range(1, 10_001):
            server.cancel(server.submit(flows[number % 2]))
            if number in (2000, 4000, 6000, 8000, 10_000):
                time.sleep(2)
                yield [f"{number:,}", f"{server.status('VmRSS') / 1024:.1f}", f"{server.status('Threads'):.0f}"]

    with serving() as server:
        table(["Jobs submitted and cancelled", "MiB", "Threads"], rows(server))


def main() -> None:
    parts = {"applying": applying, "idle": idle, "fairness": fairness, "watching": watching, "rounds": rounds}
    run_parts(__doc__, parts)


if __name__ == "__main__":
    main()
