#!/usr/bin/env python3
"""Stands in for the part of TM1's REST API that runs a process. It prints its URL.

A process takes as many seconds as its parameter pWaitSec says, and aborts if it has pFail.
"""

import argparse
import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

EXECUTE = re.compile(r"/api/v1/Processes\('(?:[^']|'')+'\)/tm1\.ExecuteWithReturn")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not EXECUTE.fullmatch(unquote(self.path)):
            self.answer(404, {"error": {"message": "there is no such resource"}})
            return
        parameters = {parameter["Name"]: parameter["Value"] for parameter in body["Parameters"]}
        time.sleep(float(parameters.get("pWaitSec", 0)))
        status = "Aborted" if "pFail" in parameters else "CompletedSuccessfully"
        self.answer(201, {"ProcessExecuteStatusCode": status})

    def answer(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: object) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8010, help="0 for any that is free")
    server = ThreadingHTTPServer(("127.0.0.1", parser.parse_args().port), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
