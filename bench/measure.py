"""Runs commands and measures them."""

import argparse
import filecmp
import json
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "target" / "bench"
FLYBALL = ROOT / "target" / "release" / "flyball"

Command = Sequence[str | Path]
Contender = Callable[[], float]


def run_parts(description: str | None, parts: Mapping[str, Callable[[], None]]) -> None:
    """Runs those that `--only` names, or all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", action="append", choices=parts)
    WORK.mkdir(parents=True, exist_ok=True)
    for name in parser.parse_args().only or parts:
        parts[name]()


def flyball(flow: Path, *flags: str, **params: object) -> Command:
    sets = [part for name, value in params.items() for part in ("--set", f"{name}={value}")]
    return [FLYBALL, "run", flow, *flags, *sets]


def flow_file(name: str, steps: Sequence[object], **keys: object) -> Path:
    path = WORK / f"{name}.json"
    path.write_text(json.dumps({**keys, "steps": steps}))
    return path


def flow(name: str, steps: Sequence[object], *flags: str) -> Command:
    return flyball(flow_file(name, steps), *flags)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def timed(command: Command, output: Path, to_stdout: bool = False) -> Contender:
    """The wall time of the whole process. Deleting the last round's output is not a part of it."""

    def run() -> float:
        output.unlink(missing_ok=True)
        with open(output if to_stdout else "/dev/null", "wb") as stdout:
            start = time.perf_counter()
            subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, check=True)
            return time.perf_counter() - start

    return run


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, float]:
    """Median seconds. The contenders take turns, so that a slow minute hits them all."""
    times = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(round_[name] for round_ in times) for name in contenders}


def peak_mib(command: Command, source: Command | None = None, stall: float = 0.0) -> float:
    """Peak resident memory, with `source` piped in and the output unread for `stall` seconds."""
    report = WORK / "memory.txt"
    feeder = subprocess.Popen(source or ["true"], stdout=subprocess.PIPE)
    measured: Command = ["/usr/bin/time", "--format=%M", "--output", report, *command]
    with feeder, subprocess.Popen(measured, stdin=feeder.stdout, stdout=subprocess.PIPE) as process:
        time.sleep(stall)
        subprocess.run(["cat"], stdin=process.stdout, stdout=subprocess.DEVNULL, check=True)
    if process.returncode != 0:
        sys.exit(f"{command} failed")
    return int(report.read_text()) / 1024


def require_equal_records(ours: Path, theirs: Path) -> None:
    """For JSON Lines that may spell a value differently, as `1.0` and `1`."""
    if filecmp.cmp(ours, theirs, shallow=False):
        return
    with ours.open("rb") as left, theirs.open("rb") as right:
        for line, (one, other) in enumerate(zip(left, right, strict=True), 1):
            if one != other and json.loads(one) != json.loads(other):
                sys.exit(f"{ours} and {theirs} differ on line {line}")


def require_equal_in_any_order(ours: Path, theirs: Path) -> None:
    """For JSON Lines from a peer that keeps the order of neither records nor keys."""

    def records(path: Path) -> list[str]:
        with path.open("rb") as lines:
            return sorted(json.dumps(json.loads(line), sort_keys=True) for line in lines if line.strip())

    if records(ours) != records(theirs):
        sys.exit(f"{ours} and {theirs} have different records")


def table(heading: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    heading = list(heading)
    print("| " + " | ".join(heading) + " |\n" + "|---" * len(heading) + "|")
    for row in rows:
        print("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |", flush=True)
    print()
