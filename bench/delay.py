"""Passes TCP connections on to a loopback port, with a delay in each direction. Prints the port that it listens on."""

import argparse
import asyncio

CHUNK = 1 << 20


async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    """Each chunk is late by `delay`, and none waits for the delay of the one before, as on a long wire."""
    clock = asyncio.get_running_loop().time
    on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(maxsize=256)

    async def receive() -> None:
        while chunk := await reader.read(CHUNK):
            await on_the_way.put((clock() + delay, chunk))
        await on_the_way.put((clock() + delay, b""))

    async def send() -> None:
        while True:
            due, chunk = await on_the_way.get()
            await asyncio.sleep(due - clock())
            if not chunk:
                return writer.close()
            writer.write(chunk)
            await writer.drain()

    await asyncio.gather(receive(), send())


async def serve(port: int, round_trip: float) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port, limit=CHUNK)
        directions = forward(reader, far_writer, round_trip / 2), forward(far_reader, writer, round_trip / 2)
        await asyncio.gather(*directions, return_exceptions=True)

    server = await asyncio.start_server(connect, "127.0.0.1", 0, limit=CHUNK)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("round_trip_ms", type=float)
    arguments = parser.parse_args()
    asyncio.run(serve(arguments.port, arguments.round_trip_ms / 1000))
