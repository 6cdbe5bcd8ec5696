"""Seeded records of several shapes, as different systems write them."""

import csv
import json
import random
import uuid
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from measure import WORK

Record = dict[str, object]
Maker = Callable[[int, random.Random], Record]

WORDS = [
    "the",
    "a",
    "of",
    "invoice",
    "order",
    "please",
    "delivery",
    "attached",
    "regards",
    "pallet",
    "warehouse",
    "amount",
    "was",
    "for",
    "on",
    "Müller",
    "réservé",
    "shipment",
    "confirm",
    "delayed",
    "customs",
    "we",
    "you",
    "your",
    "next",
    "week",
    "thanks",
    "reference",
    "number",
    "account",
    "payment",
]
PUNCTUATION = [" "] * 20 + [", ", ". ", ".\n", "\n\n", ' "', '" ', "\t", " C:\\"]
ATTRIBUTES = [
    f"{group}_{name}"
    for group in ("billing", "shipping", "contact", "owner", "account", "custom_field")
    for name in ("id", "city", "code", "score", "active", "region", "count", "label", "verified", "updated")
]


def wide(number: int, rng: random.Random) -> Record:
    """About 40 of 60 keys, in any order, as a document store exports them."""

    def value(key: str) -> object:
        if key.endswith(("id", "score", "count")):
            return rng.randrange(10 ** rng.randint(1, 6))
        return rng.random() < 0.5 if key.endswith(("active", "verified")) else rng.choice(WORDS)

    fields = [("id", number), *((key, value(key)) for key in rng.sample(ATTRIBUTES, rng.randint(30, 50)))]
    rng.shuffle(fields)
    return dict(fields)


def event(number: int, rng: random.Random) -> Record:
    """A line of a web server's log."""
    return {
        "time": f"2027-03-{1 + number % 28:02}T{number % 24:02}:{number % 60:02}:00.{number % 1000:03}Z",
        "request_id": str(uuid.UUID(int=rng.getrandbits(128))),
        "level": rng.choice(["info", "info", "info", "debug", "warn"]),
        "http": {
            "method": rng.choice(["GET", "GET", "POST"]),
            "path": f"/{rng.choice(WORDS[:9])}/{rng.randrange(100_000)}",
            "status": rng.choice([200, 200, 200, 201, 404, 500]),
        },
        "milliseconds": rng.randrange(2000),
        "tags": rng.sample(WORDS[:12], rng.randint(0, 3)),
        "cached": rng.random() < 0.3,
    }


def invoice(number: int, rng: random.Random) -> Record:
    lines = [
        {"quantity": rng.randint(1, 400) / 4, "price": rng.randint(5, 99_999) / 100, "tax": rng.choice([0.07, 0.19])}
        for _ in range(rng.randint(1, 6))
    ]
    return {"number": number, "rate": round(rng.uniform(0.5, 2), 6), "lines": lines}


def mail(number: int, rng: random.Random) -> Record:
    def text(words: int) -> str:
        return "".join(map(str.__add__, rng.choices(WORDS, k=words), rng.choices(PUNCTUATION, k=words)))

    return {"id": number, "subject": text(6), "body": text(rng.randint(50, 300)), "quoted": text(rng.randint(0, 300))}


def payment(number: int, rng: random.Random) -> Record:
    """Eight levels, as in ISO 20022."""

    def party() -> Record:
        address = {"town": rng.choice(WORDS), "country": {"code": rng.choice(["DE", "FR", "US"])}}
        return {"party": {"name": rng.choice(WORDS), "address": address}, "account": {"id": rng.randrange(10**9)}}

    transfer = {"amount": {"cents": rng.randrange(10**6), "currency": "EUR"}, "debtor": party(), "creditor": party()}
    return {"document": {"header": {"id": number}, "payment": {"transfer": transfer}}}


def booking(number: int, rng: random.Random) -> Record:
    return {
        "id": number,
        "booked": str(date(2027, 1, 1) + timedelta(days=rng.randrange(365))),
        "account": f"{rng.randrange(100_000):05}",
        "text": rng.choice([" ", " ", ", "]).join(rng.choices(WORDS, k=rng.randint(1, 5))),
        "quantity": rng.randint(1, 500),
        "amount": f"{rng.randint(-99_999, 999_999) / 100:.2f}",
        "cleared": rng.choice(["true", "false"]),
    }


def json_lines(make: Maker, count: int, seed: int, spaced: bool = False) -> Path:
    """With `spaced`, it is written as Python does by default: spaces after separators, and only ASCII."""
    path = WORK / f"{make.__name__}-{count}-{seed}{'-spaced' if spaced else ''}.jsonl"
    if not path.exists():
        rng = random.Random(seed)
        encode = (json.JSONEncoder() if spaced else json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))).encode
        path.write_text("".join(encode(make(number, rng)) + "\n" for number in range(count)), encoding="utf-8")
    return path


def table(make: Maker, count: int, seed: int) -> Path:
    path = WORK / f"{make.__name__}-{count}-{seed}.csv"
    if not path.exists():
        rng = random.Random(seed)
        with path.with_suffix(".part").open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(make(0, rng))
            writer.writerows(make(number, rng).values() for number in range(count))
        path.with_suffix(".part").rename(path)
    return path
