"""This build beside another `flyball` binary, such as that of the last release, on one job of each kind."""

import argparse
import filecmp
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from delivery import jetstream, running
from files import ELEMENT, ROW, converted
from measure import FLYBALL, ROOT, WORK, flow_file, free_port, race, table, timed

# Given a binary and a file for the output, it gives the seconds of one run.
Job = Callable[[Path, Path], float]
STATE = WORK / "state"


def of_steps(steps: Sequence[object], *flags: str) -> Job:
    def run(binary: Path, output: Path) -> float:
        shutil.rmtree(STATE, ignore_errors=True)
        flow = flow_file("job", [*steps, {"write_file": str(output)}])
        return timed([binary, "run", flow, *flags], output)()

    return run


def orders(binary: Path, output: Path) -> float:
    sets = ["--set", f"input={WORK / 'orders.jsonl'}", "--set", f"output={output}"]
    return timed([binary, "run", ROOT / "bench" / "orders.yaml", *sets], output)()


def sqlite(binary: Path, output: Path) -> float:
    database = f"sqlite:{STATE}.db"
    for file in WORK.glob("state.db*"):
        file.unlink()
    create = {"call_sql": {"database": database, "query": "create table t (id integer primary key, name text)"}}
    of_steps([{"generate": 1}, create])(binary, output)
    write = {"write_sql": {"database": database, "table": "t"}}
    return of_steps([{"generate": 500_000}, {"map": '{id: ., name: "n\\(.)"}'}, write])(binary, output)


def http(binary: Path, output: Path) -> float:
    port = free_port()
    service = flow_file("service", [{"read_http": {"listen": port}}, {"reply": {}}])
    call = {"call_http": {"url": f"http://127.0.0.1:{port}/", "method": "POST"}, "concurrency": 64}
    with running([binary, "run", service], port):
        return of_steps([{"generate": 30_000}, {"map": "{id: .}"}, call])(binary, output)


def nats(binary: Path, output: Path) -> float:
    with jetstream() as (url, _):
        write = {"write_nats": {"subject": "orders", "url": url}}
        return of_steps([{"generate": 100_000}, {"map": "{id: .}"}, write])(binary, output)


def workflows() -> Job:
    head = {"dsl": "1.0.3", "namespace": "bench", "name": "bench", "version": "1.0.0"}
    tasks = [{f"task{index}": {"set": "${ . + 1 }"}} for index in range(3)]
    (WORK / "workflow.json").write_text(json.dumps({"document": head, "do": tasks}))
    start = {"workflow": {"file": "workflow.json", "id": "${ . }"}}
    return of_steps([{"generate": 20_000}, start, {"resequence": {"by": ".", "from": 3}}], "--state", str(STATE))


def jobs() -> dict[str, Job]:
    rows = converted("orders.csv", ROW)
    elements = converted("orders.xml", ELEMENT, root="orders", record="order")
    schema = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer", "minimum": 0}}}
    return {
        "The orders job": orders,
        "CSV to JSON Lines": of_steps([{"read_file": str(rows)}]),
        "XML to JSON Lines": of_steps([{"read_file": {"path": str(elements), "record": "order"}}]),
        "`validate`": of_steps([{"generate": 1_000_000}, {"map": "{id: .}"}, {"validate": {"schema": schema}}]),
        "`write_sql` to SQLite": sqlite,
        "`call_http` to `read_http`": http,
        "`write_nats`": nats,
        "Workflows": workflows(),
    }


def compare(name: str, job: Job, other: Path, rounds: int) -> list[str]:
    own_output = WORK / "own.jsonl"
    other_output = WORK / "other.jsonl"
    times = race({"own": lambda: job(FLYBALL, own_output), "other": lambda: job(other, other_output)}, rounds)
    if not filecmp.cmp(own_output, other_output, shallow=False):
        sys.exit(f"{name}: the outputs differ")
    return [name, f"{times['own']:.2f}", f"{times['other']:.2f}", f"{times['own'] / times['other']:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the other binary")
    parser.add_argument("--only", action="append", help="run just the jobs whose name has this text")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    subprocess.run([arguments.other, "--version"], check=True, stdout=subprocess.DEVNULL)
    chosen = {name: job for name, job in jobs().items() if any(text in name for text in arguments.only or [""])}
    rows = (compare(name, job, arguments.other.resolve(), arguments.rounds) for name, job in chosen.items())
    table(["Job", "This build, s", "The other, s", "This ÷ the other"], rows)


if __name__ == "__main__":
    main()
