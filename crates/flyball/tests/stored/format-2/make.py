"""Has a released binary write the state that the tests in `cli/stored` go on from.

    cargo run -p flyball-test-servers --example with-postgres -- python3 PATH_OF_THIS_SCRIPT PATH_OF_FLYBALL

Each folder beside this script has flows. For each store it gets `STORE.sql`, a dump of the state, and
`STORE.files.json`, the files that the runs have left. These are never changed after a release: for the next
one, copy this folder and run the copy.

The binary runs with its clock set back to 2020, so its timers are due whenever the tests run. That needs
Debian's `libfaketime`.
"""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CLOCK_OFFSET = int(datetime(2020, 1, 1, tzinfo=UTC).timestamp() - time.time())
# A checkpoint knows an input by its time of change, so the tests give the files this time too.
MODIFIED = 1_000_000_000
KEYS = '{"id": 1}\n{"id": "two"}\n{"id": {"b": 1.5, "a": "é"}}\n'


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


class Workspace:
    """A copy of one folder of flows, with empty state."""

    def __init__(self, binary: Path, source: Path, folder: Path, store: str) -> None:
        self.binary = binary
        self.source = source
        self.folder = folder
        self.store = store
        self.state = "state" if store == "sqlite" else os.environ["FLYBALL_POSTGRES"]
        self.environment = {
            "PATH": os.environ["PATH"],
            "XDG_STATE_HOME": str(folder / "state"),
            "RELEASE": "old",
            "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
            "FAKETIME": f"{CLOCK_OFFSET:+}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_DISABLE_SHM": "1",
            "NO_FAKE_STAT": "1",
        }
        for path in source.iterdir():
            if not path.name.startswith(("sqlite.", "postgres.")):
                self.put(path.name, path.read_text())
        if store == "postgres":
            self.query("set client_min_messages = warning; drop schema if exists flyball cascade")

    def put(self, name: str, text: str) -> None:
        unfinished = self.folder / ".unfinished"
        unfinished.write_text(text)
        os.utime(unfinished, (MODIFIED, MODIFIED))
        (self.folder / name).parent.mkdir(exist_ok=True)
        unfinished.rename(self.folder / name)

    def lines(self, pattern: str) -> list[str]:
        return [line for path in self.folder.glob(pattern) for line in path.read_text().splitlines()]

    def call(self, *arguments: str, check: bool = True) -> str:
        command = [str(self.binary), *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, check=False
        )
        if check and done.returncode != 0:
            sys.exit(f"{command}: {done.stderr}")
        return done.stdout

    def run(self, *arguments: str, check: bool = True) -> str:
        return self.call(*arguments, "--state", self.state, check=check)

    @contextmanager
    def killed_afterwards(self, *arguments: str) -> Iterator[None]:
        command = [str(self.binary), *arguments, "--state", self.state]
        with subprocess.Popen(command, cwd=self.folder, env=self.environment) as process:
            try:
                yield
                assert process.poll() is None, f"{command} has ended by itself"
            finally:
                process.kill()

    def query(self, sql: str) -> list[str]:
        """The first column."""
        if self.store == "postgres":
            psql = ["psql", "-XAtq", self.state, "-c", "set search_path = flyball", "-c", sql]
            return subprocess.check_output(psql, text=True).splitlines()
        with closing(sqlite3.connect(self.folder / "state" / "state.db")) as database:
            return [row[0] for row in database.execute(sql)]

    def checkpoint(self, flow: str, step: str) -> str:
        """The values that the steps whose names start with `step` have saved."""
        return "".join(self.query(f"select value from checkpoints where run like '% {flow} %' and step like '{step}%'"))

    def instance(self, name: str) -> Any:
        return json.loads(self.run("instances", "show", name, "--json", check=False) or "{}")

    def dump(self) -> str:
        if self.store == "postgres":
            # Leases go by the server's clock, which is not set back.
            self.query("update nodes set expires = 0")
            options = ["--schema=flyball", "--inserts", "--no-owner", "--no-privileges"]
            dump = subprocess.check_output(["pg_dump", *options, self.state], text=True)
            return re.sub(r"(?m)^(--.*|\\(un)?restrict .*)?\n", "", dump)
        with closing(sqlite3.connect(self.folder / "state" / "state.db")) as database:
            pragmas = ["application_id", "user_version"]
            head = [f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};" for name in pragmas]
            return "\n".join([*head, "PRAGMA foreign_keys = OFF;", *database.iterdump()]) + "\n"

    def save(self) -> None:
        dump = self.dump()
        for private in ["state", ".flyball"]:
            shutil.rmtree(self.folder / private, ignore_errors=True)
        left = sorted(path.relative_to(self.folder) for path in self.folder.rglob("*") if path.is_file())
        files = {str(path): (self.folder / path).read_text() for path in left if not (self.source / path).exists()}
        listing = json.dumps(files, indent=1, ensure_ascii=False) + "\n"
        for local in [self.folder.name, "127.0.0.1"]:
            assert local not in dump + listing, f"{self.source.name} on {self.store} has `{local}` in it"
        (self.source / f"{self.store}.sql").write_text(dump)
        (self.source / f"{self.store}.files.json").write_text(listing)


def make_workflows(space: Workspace) -> None:
    def command(name: str) -> list[str]:
        return ["run", f"{name}.yaml", "--id", name, "--input", "input.json"]

    def stop_waiting(name: str, task: str, *events: tuple[str, object]) -> None:
        """Sends the events first, so the instance has taken them all when it waits in `task`."""
        for kind, data in events:
            space.run("signal", kind, "--data", json.dumps(data))
        with space.killed_afterwards(*command(name)):
            wait_until(lambda: is_waiting(name, task))

    def is_waiting(name: str, task: str) -> bool:
        instance = space.instance(name)
        return instance.get("status") == "waiting" and task in json.dumps(instance["waits"])

    space.put("input.json", '{"order": 7}')
    space.run(*command("completed"))
    space.run(*command("faulted"), check=False)
    stop_waiting("wait", "/pause")
    stop_waiting("long-wait", "/hear")
    stop_waiting("listen-one", "/hear")
    stop_waiting("listen-any", "/hear")
    stop_waiting("listen-all", "/hear", ("damp", {"room": 1, "percent": 80}))
    stop_waiting("listen-until", "/hear", ("bid", 10), ("bid", 20))
    stop_waiting("listen-foreach", "/weigh", ("parcel", "a"), ("weighed", 5), ("parcel", "b"))
    stop_waiting("for", "/hear", ("painted", "door"))
    stop_waiting("fork", "/right", ("left", "old"))
    stop_waiting("retry", "/guarded")
    stop_waiting("do", "/hear")
    stop_waiting("timeout", "/hear")
    with space.killed_afterwards(*command("parent")):
        wait_until(lambda: space.query("select id from instances where parent is not null and status = 'waiting'"))

    with space.killed_afterwards(*command("run")):
        wait_until(lambda: space.lines("run-ids"))
    # The program may have outlived the run.
    space.put("go", "")

    with socket.create_server(("127.0.0.1", 0)) as service:
        service.settimeout(60)
        space.environment["FLYBALL_SECRET_SERVICE"] = f"http://127.0.0.1:{service.getsockname()[1]}"
        with space.killed_afterwards(*command("call")):
            connection, _ = service.accept()
            header = next(line for line in connection.makefile() if line.lower().startswith("idempotency-key:"))
            space.put("call-id", header.split()[1])
        connection.close()
    (space.folder / "began").unlink()


def make_faulted_child(space: Workspace) -> None:
    space.run("run", "sale.yaml", "--id", "sale", check=False)


def make_flows(space: Workspace) -> None:
    space.put("keys.jsonl", KEYS)
    for name in ["named", "named-within", "unnamed", "unnamed-within", "expired"]:
        space.run("run", f"dedupe-{name}.yaml")
    space.run("run", "once.yaml")

    space.run("signal", "paid", "--data", "0")
    space.run("run", "shop.yaml")

    with closing(sqlite3.connect(space.folder / "shop.db")) as shop:
        shop.executescript((space.folder / "shop.sql").read_text())
    space.run("run", "cursor.yaml")
    for path in space.folder.glob("shop.db*"):
        path.unlink()

    def stop_after_checkpoint(flow: str, outputs: str) -> None:
        """Kills the run when a checkpoint has some of the files `outputs`, and more has been written since."""

        def is_past_checkpoint() -> bool:
            written = sum(path.stat().st_size for path in space.folder.glob(outputs))
            saved = [int(length) for length in re.findall(r'"length":(\d+)', space.checkpoint(flow, "write_file"))]
            return max(saved, default=0) > 120 and written > sum(saved)

        with space.killed_afterwards("run", f"{flow}.yaml"):
            wait_until(is_past_checkpoint)
        assert is_past_checkpoint(), "another checkpoint came before the kill; run this script again"

    stop_after_checkpoint("copy", "copy/*/*")
    stop_after_checkpoint("generate", "generate/*")
    space.put("drop/a.csv", "n\n0\n1\n")
    space.put("drop/b.csv", "n\n" + "".join(f"{n}\n" for n in range(2, 60)))
    stop_after_checkpoint("drop-folder", "dropped.jsonl")

    held = [{"n": 0, "shop": "x"}, {"n": 2, "shop": "y"}, {"n": 4, "shop": "x"}]
    space.put("held/a.jsonl", "".join(json.dumps(message) + "\n" for message in held))
    with space.killed_afterwards("run", "held.yaml"):
        wait_until(lambda: '"n":4' in space.checkpoint("held", "resequence"))


def make_server(space: Workspace) -> None:
    def submit(job: str, status: str, *flags: str) -> None:
        space.call("submit", f"{job}.yaml", "--id", job, *flags)
        wait_until(lambda: json.loads(space.call("jobs", job, "--json", check=False))["status"] == status)

    space.put("settings.yaml", "log: {file: state/log}")
    space.put("input.json", '{"order": 7}')
    space.put("in/a.jsonl", '{"id": 1}\n')
    (space.folder / "state").mkdir()
    space.environment["FLYBALL_TOKEN"] = "a-token-for-tests"
    with space.killed_afterwards("serve", "--listen", "0", "--config", "settings.yaml"):
        wait_until(lambda: "listening on" in "".join(space.lines("state/log")))
        space.environment["FLYBALL_SERVER"] = space.lines("state/log")[0].split()[-1]
        submit("inbox", "running", "--set", "prefix=A", "--threading-model", "dedicated")
        submit("short", "finished")
        submit("broken", "failed")
        submit("hourly", "running")
        space.call("cancel", "hourly")
        submit("approval", "running", "--input", "input.json")
        submit("daily", "running", "--input", "input.json")
        submit("ship", "running")
        space.call("signal", "packed", "--data", '{"order": 1, "by": "Dock B"}')
        wait_until(lambda: space.instance("approval").get("status") == "waiting")
        wait_until(lambda: space.instance("daily-1").get("status") == "completed")
        wait_until(lambda: space.checkpoint("inbox", "dedupe") and space.lines("done/a.jsonl"))
    (space.folder / "settings.yaml").unlink()


def main() -> None:
    if len(sys.argv) != 2 or "FLYBALL_POSTGRES" not in os.environ:
        sys.exit(__doc__)
    binary = Path(sys.argv[1]).resolve()
    makers = {
        "faulted-child": make_faulted_child,
        "flows": make_flows,
        "server": make_server,
        "workflows": make_workflows,
    }
    for store in ["sqlite", "postgres"]:
        for name, make in makers.items():
            with tempfile.TemporaryDirectory() as folder:
                space = Workspace(binary, HERE / name, Path(folder), store)
                make(space)
                space.save()


if __name__ == "__main__":
    main()
