"""Jobs on data of different shapes, beside DuckDB, which is given the schema and timed on its query alone."""

import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import records
from measure import WORK, flow, race, require_equal_records, table, timed
from peers import in_duckdb

OWN = WORK / "own.jsonl"
OTHER = WORK / "other.jsonl"

EVENT = {
    "time": "VARCHAR",
    "request_id": "VARCHAR",
    "level": "VARCHAR",
    "http": "STRUCT(method VARCHAR, path VARCHAR, status INT)",
    "milliseconds": "INT",
    "tags": "VARCHAR[]",
    "cached": "BOOLEAN",
}


@dataclass
class Job:
    name: str
    source: Path
    steps: Sequence[object]
    query: str
    columns: Mapping[str, str]
    read_settings: Mapping[str, object] | None = None


def jobs(seed: int) -> list[Job]:
    party = "STRUCT(party STRUCT(address STRUCT(country STRUCT(code VARCHAR))))"
    transfer = f"STRUCT(amount STRUCT(cents BIGINT), debtor {party}, creditor {party})"
    booking = {"id": "integer", "booked": "date", "quantity": "integer", "amount": "decimal", "cleared": "boolean"}
    return [
        Job(
            "Wide records whose keys vary in order and presence",
            records.json_lines(records.wide, 150_000, seed),
            [{"filter": ".account_active"}, {"map": "{id, billing_city, owner_score, custom_field_label}"}],
            "SELECT id, billing_city, owner_score, custom_field_label FROM input WHERE account_active",
            {
                "id": "BIGINT",
                "account_active": "BOOLEAN",
                "billing_city": "VARCHAR",
                "owner_score": "BIGINT",
                "custom_field_label": "VARCHAR",
            },
        ),
        Job(
            "Spaces after separators",
            records.json_lines(records.event, 600_000, seed, spaced=True),
            [{"filter": '.level != "debug"'}, {"map": "{time, path: .http.path, status: .http.status, milliseconds}"}],
            "SELECT time, http.path, http.status, milliseconds FROM input WHERE level != 'debug'",
            {key: EVENT[key] for key in ("time", "level", "http", "milliseconds")},
        ),
        Job(
            "Decimals",
            records.json_lines(records.invoice, 600_000, seed),
            [{"map": "{number, gross: ((.lines | map(.quantity * .price * (1 + .tax)) | add) * .rate)}"}],
            "SELECT number, list_sum(list_transform(lines, lambda l: l.quantity * l.price * (1 + l.tax))) * rate"
            " AS gross FROM input",
            {"number": "BIGINT", "rate": "DOUBLE", "lines": "STRUCT(quantity DOUBLE, price DOUBLE, tax DOUBLE)[]"},
        ),
        Job(
            "Long strings with escapes",
            records.json_lines(records.mail, 60_000, seed, spaced=True),
            [{"map": "{id, title: .subject, text: .body}"}],
            "SELECT id, subject AS title, body AS text FROM input",
            {"id": "BIGINT", "subject": "VARCHAR", "body": "VARCHAR"},
        ),
        Job(
            "Deep nesting",
            records.json_lines(records.payment, 400_000, seed),
            [
                {
                    "map": ".document | .header.id as $id | .payment.transfer | {$id, cents: .amount.cents,"
                    " origin: .debtor.party.address.country.code, target: .creditor.party.address.country.code}"
                }
            ],
            "SELECT id, t.amount.cents, t.debtor.party.address.country.code AS origin,"
            " t.creditor.party.address.country.code AS target"
            " FROM (SELECT document.header.id, document.payment.transfer AS t FROM input)",
            {"document": f"STRUCT(header STRUCT(id BIGINT), payment STRUCT(transfer {transfer}))"},
        ),
        Job(
            "Records passed on with one change",
            records.json_lines(records.event, 600_000, seed),
            [{"map": ".level |= ascii_upcase"}],
            "SELECT * REPLACE (upper(level) AS level) FROM input",
            EVENT,
        ),
        Job(
            "Typed CSV",
            records.table(records.booking, 1_500_000, seed),
            [{"filter": ".quantity > 50"}],
            "SELECT * FROM input WHERE quantity > 50",
            {
                "id": "BIGINT",
                "booked": "DATE",
                "account": "VARCHAR",
                "text": "VARCHAR",
                "quantity": "BIGINT",
                "amount": "DECIMAL(18, 2)",
                "cleared": "BOOLEAN",
            },
            {"columns": booking},
        ),
    ]


def compare(job: Job, rounds: int) -> tuple[float, float]:
    """The seconds of Flyball and of DuckDB."""
    read = {"read_file": {"path": str(job.source), **(job.read_settings or {})}}
    command = flow(f"shape-{job.name.split()[0].lower()}", [read, *job.steps, {"write_file": str(OWN)}])
    times = race({"own": timed(command, OWN), "other": in_duckdb(job.query, job.source, job.columns, OTHER)}, rounds)
    require_equal_records(OWN, OTHER)
    return times["own"], times["other"]


def shapes(rounds: int) -> None:
    """`SEED` in the environment makes other data."""
    rows = []
    ratios = []
    for job in jobs(int(os.environ.get("SEED", "1"))):
        own, other = compare(job, rounds)
        ratios.append(own / other)
        rows.append(
            [job.name, f"{job.source.stat().st_size / 1e6:.0f}", f"{own:.2f}", f"{other:.2f}", f"{own / other:.2f}"]
        )
    rows.append(["Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}"])
    table(["Job", "MB", "Flyball, s", f"DuckDB {duckdb.__version__}, s", "Flyball ÷ DuckDB"], rows)
