"""Runs workflows of three trivial steps in DBOS on SQLite, and prints their rate: DATABASE JOURNAL THREADS."""

import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from dbos import DBOS

COUNT = 400


@DBOS.step()
def add_one(number: int) -> int:
    return number + 1


@DBOS.workflow()
def add_three(number: int) -> int:
    return add_one(add_one(add_one(number)))


def main() -> None:
    database, journal, threads = sys.argv[1:]
    with closing(sqlite3.connect(database)) as connection:
        connection.execute(f"pragma journal_mode = {journal}")
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{database}", "log_level": "ERROR"})
    DBOS.launch()
    start = time.perf_counter()
    with ThreadPoolExecutor(int(threads)) as pool:
        assert list(pool.map(add_three, range(COUNT))) == list(range(3, COUNT + 3))
    print(COUNT / (time.perf_counter() - start))
    DBOS.destroy()


if __name__ == "__main__":
    main()
