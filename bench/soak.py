"""Three servers on one PostgreSQL, under kills, freezes and restarts of the database. It fails if a promise is broken."""

import argparse
import http.client
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from measure import FLYBALL, free_port, table

TOKEN = "a-token-for-the-soak"
FAULTS = ["kill", "freeze", "database"]
NOBODY = 65534
SETTINGS = "retention: {instances: 20s, history: 10s, events: 20s, audit: 60s}"
INSERT = "write_sql: {database: '${ $ENV.TARGET }', table: %s}"
FILES = {
    "orders.yaml": f"replicas: 3\nsteps: [read_http: {{listen: '${{ $ENV.PORT }}'}}, {INSERT % 'orders'}]",
    "rows.yaml": f"replicas: 1\nsteps: [generate: {{every: 50ms}}, map: '{{n: .}}', {INSERT % 'rows, exactly_once: true'}]",
    "lines.yaml": "replicas: 1\nsteps: [generate: {every: 50ms}, write_file: lines.jsonl]",
    "seconds.yaml": f"replicas: 3\nsteps: [generate: {{cron: '* * * * * *'}}, map: '{{n: now | floor}}', {INSERT % 'seconds'}]",
    "sales.yaml": "replicas: 1\nsteps: [generate: {every: 100ms}, workflow: sale.yaml]",
    "sale.yaml": "document: {dsl: 1.0.3, namespace: soak, name: sale, version: 1.0.0}\n"
    "do: [pause: {wait: PT1S}, tell: {emit: {event: {with: {source: /soak, type: sold}}}}]",
}
TABLES = """
CREATE TABLE orders (n bigint); CREATE TABLE rows (n bigint); CREATE TABLE seconds (n bigint);
CREATE TABLE commits_seen (number bigserial, run text, server text, generation bigint);
CREATE FUNCTION note_commit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO public.commits_seen (run, server, generation)
  VALUES (NEW.run, current_setting('application_name'), substring(NEW.value FROM '"generation":(\\d+)')::bigint);
  RETURN NEW;
END $$;
CREATE TRIGGER note_commit AFTER INSERT OR UPDATE ON flyball.checkpoints FOR EACH ROW EXECUTE FUNCTION note_commit();
"""
# A run begins with a header of a new generation. All commits until the next must come from the server that wrote that.
FOREIGN_COMMITS = """
WITH runs AS (SELECT *, max(generation) OVER (PARTITION BY run ORDER BY number) AS newest FROM commits_seen)
SELECT count(*) FROM (SELECT 1 FROM runs GROUP BY run, newest HAVING count(DISTINCT server) > 1) AS shared
"""
STATE_BYTES = "SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = 'flyball'::regnamespace"
STATE_ROWS = """
SELECT sum((xpath('//count/text()', query_to_xml('SELECT count(*) FROM flyball.' || tablename, false, true, '')))[1]::text::int)
FROM pg_tables WHERE schemaname = 'flyball'
"""


def server_of(job: dict[str, Any]) -> str | None:
    """That of its first replica. The replicas of `orders` need no first, so any of theirs will do."""
    replicas = job["replicas"] if job["id"] == "orders" else [job]
    return next((str(replica["server"]) for replica in replicas if replica.get("server")), None)


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.port = free_port()
        self.url = f"postgres://soak@127.0.0.1:{self.port}/postgres"
        folder.mkdir()
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
        self.run("initdb", "--username", "soak", "--auth", "trust")
        self.control("start")

    def run(self, program: str, *arguments: str) -> None:
        newest = max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        command = [str(newest), "--pgdata", str(self.folder), *arguments]
        owner = NOBODY if os.geteuid() == 0 else None
        subprocess.run(command, user=owner, group=owner, cwd=self.folder, stdout=subprocess.DEVNULL, check=True)

    def control(self, action: str) -> None:
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k ''"
        self.run("pg_ctl", action, "--wait", "--mode", "immediate", "--log", "log", "--options", options)

    def ask(self, sql: str) -> list[str]:
        command = ["psql", "--no-psqlrc", "--tuples-only", "--no-align", "--command", sql, self.url]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()

    def number(self, sql: str) -> int:
        return int(self.ask(sql)[0])


class Server:
    """All have one working directory, as they would on shared storage."""

    def __init__(self, name: str, folder: Path, database: Database, binary: Path) -> None:
        self.name, self.folder, self.binary = name, folder, binary
        self.port, self.flow_port = free_port(), free_port()
        self.environment = {
            **os.environ,
            "FLYBALL_TOKEN": TOKEN,
            "FLYBALL_SERVER": f"127.0.0.1:{self.port}",
            "FLYBALL_STATE": f"{database.url}?application_name={name}",
            "XDG_STATE_HOME": str(folder),
            "TARGET": database.url,
            "PORT": str(self.flow_port),
        }
        self.start()

    def start(self) -> None:
        command = [
            str(self.binary),
            "serve",
            "--listen",
            str(self.port),
            "--name",
            self.name,
            "--config",
            "settings.yaml",
        ]
        with (self.folder / f"{self.name}.log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stderr=log)
        wait_until(lambda: send(self.port, "GET", "/readyz")[0] == 200, f"{self.name} is ready")

    def call(self, *arguments: str) -> None:
        subprocess.run([self.binary, *arguments], cwd=self.folder, env=self.environment, check=True)

    def jobs(self) -> dict[str, str | None]:
        """The server of each job that is running well. It is empty if this one does not answer."""
        status, body = send(self.port, "GET", "/api/v1/jobs")
        jobs = json.loads(body) if status == 200 else []
        return {job["id"]: server_of(job) for job in jobs if job["status"] == "running"}

    def usage(self) -> tuple[int, int]:
        proc = Path(f"/proc/{self.process.pid}")
        kib = int((proc / "status").read_text().split("VmRSS:")[1].split()[0])
        return kib // 1024, len(list((proc / "fd").iterdir()))


def send(port: int, method: str, path: str, body: str | None = None) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
    try:
        connection.request(method, path, body, {"Authorization": f"Bearer {TOKEN}"})
        response = connection.getresponse()
        return response.status, response.read()
    except (OSError, http.client.HTTPException):
        return 0, b""
    finally:
        connection.close()


def wait_until(condition: Callable[[], bool], what: str) -> float:
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > 90:
            sys.exit(f"waited in vain until {what}")
        time.sleep(0.1)
    return time.monotonic() - start


@contextmanager
def sending_orders(servers: list[Server]) -> Iterator[set[int]]:
    """Gives the numbers of those that are acknowledged."""
    acknowledged: set[int] = set()
    numbers = itertools.count()
    done = threading.Event()

    def client(server: Server) -> None:
        while not done.wait(0.02):
            number = next(numbers)
            if send(server.flow_port, "POST", "/", json.dumps({"n": number}))[0] == 202:
                acknowledged.add(number)

    clients = [threading.Thread(target=client, args=[server]) for server in servers]
    for thread in clients:
        thread.start()
    try:
        yield acknowledged
    finally:
        done.set()
        for thread in clients:
            thread.join()


def has_all_jobs(witness: Server, absent: str | None) -> bool:
    jobs = witness.jobs()
    return len(jobs) == len(FILES) - 1 and all(server not in (None, absent) for server in jobs.values())


def disturb(
    kind: str, servers: list[Server], database: Database, chance: random.Random, moves: dict[str, list[float]]
) -> None:
    """The last server is never killed, so that its memory shows the whole run."""
    if kind == "database":
        database.control("stop")
        time.sleep(chance.uniform(0, 15))
        database.control("start")
        # The nodes then give each other this long to come back.
        time.sleep(10)
        return
    victim = chance.choice(servers[:-1] if kind == "kill" else servers)
    witness = next(server for server in servers if server is not victim)
    had_jobs = victim.name in witness.jobs().values()
    victim.process.send_signal(signal.SIGKILL if kind == "kill" else signal.SIGSTOP)
    if had_jobs:
        moves[kind].append(wait_until(lambda: has_all_jobs(witness, victim.name), f"the jobs have left {victim.name}"))
    time.sleep(chance.uniform(0, 12))
    if kind == "kill":
        victim.process.wait()
        victim.start()
    else:
        victim.process.send_signal(signal.SIGCONT)


def soak(servers: list[Server], database: Database, minutes: float, seed: int, kinds: list[str]) -> bool:
    database.ask(TABLES)
    servers[0].call("apply", "flows")
    chance = random.Random(seed)
    moves: dict[str, list[float]] = {"kill": [], "freeze": []}
    faults: list[str] = []
    samples: list[list[str]] = []
    start = time.monotonic()
    with sending_orders(servers) as acknowledged:
        while time.monotonic() - start < minutes * 60:
            faults.append(chance.choice(kinds))
            disturb(faults[-1], servers, database, chance, moves)
            wait_until(lambda: all(has_all_jobs(server, None) for server in servers), "all is well again")
            # A crash resets the counts that autovacuum goes by, and here one comes about every minute.
            database.ask("VACUUM")
            time.sleep(chance.uniform(2, 8))
            if time.monotonic() - start >= (len(samples) + 1) * minutes * 10:
                figures = [*servers[-1].usage(), database.number(STATE_BYTES) // 1024]
                figures.append(database.number(STATE_ROWS))
                samples.append([f"{(time.monotonic() - start) / 60:.0f}", *map(str, figures)])
                print(*samples[-1], flush=True)
    for job in ["rows", "lines"]:
        servers[0].call("cancel", job)

    table(["Minute", "MiB", "Open files", "State, KiB", "Rows of state"], samples)
    table(
        ["Fault", "Times", "Moves", "Longest move, s"],
        [
            [kind, str(faults.count(kind)), str(len(moves.get(kind, []))), f"{max(moves.get(kind) or [0]):.1f}"]
            for kind in sorted(set(faults))
        ],
    )
    return check(database, servers[0].folder, acknowledged)


def check(database: Database, folder: Path, acknowledged: set[int]) -> bool:
    rows = [int(number) for number in database.ask("SELECT n FROM rows")]
    lines = [int(line) for line in (folder / "lines.jsonl").read_text().splitlines()]
    orders = {int(number) for number in database.ask("SELECT n FROM orders")}
    results = {
        "Acknowledged requests that are lost": (len(acknowledged - orders), len(acknowledged)),
        "Runs that two servers have committed to": (
            database.number(FOREIGN_COMMITS),
            database.number(
                "SELECT count(*) FROM (SELECT DISTINCT run, generation FROM commits_seen WHERE generation > 0) AS runs"
            ),
        ),
        "Rows that are lost or doubled": (count_wrong(rows), len(rows)),
        "Lines that are lost or doubled": (count_wrong(lines), len(lines)),
        "Seconds with two ticks": (
            database.number("SELECT count(*) - count(DISTINCT n) FROM seconds"),
            database.number("SELECT count(*) FROM seconds"),
        ),
    }
    table(["Check", "Found", "Of"], [[name, f"{found:,}", f"{total:,}"] for name, (found, total) in results.items()])
    # A plain `write_sql` is at least once, so a tick may be written again after a fault.
    del results["Seconds with two ticks"]
    return all(found == 0 and total > 0 for found, total in results.values())


def count_wrong(numbers: list[int]) -> int:
    """They should be 0, 1, 2 and so on."""
    different = set(numbers)
    return len(numbers) - len(different) + max(different, default=-1) + 1 - len(different)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    parser.add_argument("--binary", type=Path, default=FLYBALL)
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="flyball-soak-"))
    folder.chmod(0o755)
    (folder / "flows").mkdir()
    (folder / "settings.yaml").write_text(SETTINGS)
    for name, text in FILES.items():
        (folder / "flows" / name).write_text(text)
    print(f"The logs are in {folder}, which stays if the run fails.", file=sys.stderr)

    database = Database(folder / "database")
    servers: list[Server] = []
    try:
        for name in ["a", "b", "c"]:
            servers.append(Server(name, folder, database, arguments.binary))
        has_passed = soak(servers, database, arguments.minutes, arguments.seed, arguments.faults)
    finally:
        for server in servers:
            server.process.kill()
        with suppress(subprocess.CalledProcessError):
            database.control("stop")
    if not has_passed:
        sys.exit("a promise is broken")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
