#!/usr/bin/env python3
"""A slow service on this machine, for the examples and the benchmark. It prints its URL.

/orders?page=N gives a page of orders and the link to the next. /stats gives counts. Any other path
is a customer, and takes a while. Past its capacity, the service does as --overload says.
"""

import argparse
import asyncio
import json
import random
import re
import time
from urllib.parse import parse_qs, urlsplit

PAGES = 3
PAGE_SIZE = 2
TIERS = ["bronze", "silver", "gold"]

Answer = tuple[int, object]


class Service:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.url = ""
        self.first_request: float | None = None
        self.working = self.served = self.rejected = 0
        self.line: asyncio.Queue[asyncio.Event] = asyncio.Queue()

    def capacity(self) -> int:
        self.first_request = self.first_request or time.monotonic()
        phase = int((time.monotonic() - self.first_request) / self.options.phase)
        return int(self.options.capacity[phase % len(self.options.capacity)])

    def admit(self) -> None:
        while self.working < self.capacity() and not self.line.empty():
            self.working += 1
            self.line.get_nowait().set()

    async def customer(self, name: str) -> Answer:
        options = self.options
        if self.working < self.capacity() or options.overload == "collapse":
            self.working += 1
        elif options.overload == "reject":
            self.rejected += 1
            return 429, {"error": "too many calls at once"}
        else:
            self.line.put_nowait(turn := asyncio.Event())
            await turn.wait()
        # Log-normal with a mean of 1.
        factor = random.lognormvariate(-(options.jitter**2) / 2, options.jitter)
        if options.overload == "collapse":
            factor *= 1 + (self.working / self.capacity()) ** 2
        await asyncio.sleep(factor * options.latency_ms / 1000)
        self.working -= 1
        self.served += 1
        self.admit()
        return 200, {"tier": TIERS[sum(name.encode()) % len(TIERS)]}

    async def answer(self, target: str) -> Answer:
        url = urlsplit(target)
        if url.path == "/stats":
            return 200, {"served": self.served, "rejected": self.rejected}
        if url.path != "/orders":
            return await self.customer(url.path.rpartition("/")[2])
        page = int(parse_qs(url.query).get("page", ["1"])[0])
        orders = [{"id": (page - 1) * PAGE_SIZE + line + 1} for line in range(PAGE_SIZE)]
        return 200, {"orders": orders, "next": f"{self.url}/orders?page={page + 1}" if page < PAGES else None}

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                if length := re.search(rb"(?im)^content-length: *(\d+)", head):
                    await reader.readexactly(int(length[1]))
                status, value = await self.answer(head.split()[1].decode())
                body = json.dumps(value)
                lines = [f"HTTP/1.1 {status} -", "Content-Type: application/json", f"Content-Length: {len(body)}"]
                writer.write("\r\n".join([*lines, "", body]).encode())
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def run(self) -> None:
        server = await asyncio.start_server(self.converse, "127.0.0.1", self.options.port, backlog=8192)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        print(self.url, flush=True)
        await server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="0 for any that is free")
    parser.add_argument("--latency-ms", type=float, default=50)
    parser.add_argument("--jitter", type=float, default=0.2, help="the latency's log-normal sigma")
    parser.add_argument("--capacity", type=lambda text: text.split(","), default=["40"], help="one for each phase")
    parser.add_argument("--phase", type=float, default=10, help="seconds")
    parser.add_argument("--overload", choices=["queue", "collapse", "reject"], default="queue")
    asyncio.run(Service(parser.parse_args()).run())


if __name__ == "__main__":
    main()
