"""An SMTP server on three ports, which adds each mail to `mails.jsonl` as Python's own parser reads it."""

import asyncio
import email
import email.policy
import json
import ssl
import sys
from functools import partial
from pathlib import Path
from typing import Any

from aiosmtpd.smtp import SMTP, AuthResult

MAX_MAIL_BYTES = 1 << 20
USER, PASSWORD, *PORTS = sys.argv[1:]


class Handler:
    def __init__(self) -> None:
        self.greylisted: set[str] = set()

    async def handle_RCPT(self, _server: Any, _session: Any, envelope: Any, address: str, _options: Any) -> str:
        if address.startswith("refuse"):
            return "550 5.1.1 No such user"
        if address.startswith("later") and address not in self.greylisted:
            self.greylisted.add(address)
            return "451 4.7.1 Try again later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:
        mail: Any = email.message_from_bytes(envelope.content, policy=email.policy.default)
        record = {
            "from": envelope.mail_from,
            "to": envelope.rcpt_tos,
            "headers": {name: str(value) for name, value in mail.items()},
            "body": mail.get_body().get_content(),
            "attachments": {
                part.get_filename(): part.get_payload(decode=True).decode("latin-1") for part in mail.iter_attachments()
            },
            "is_encrypted": server.transport.get_extra_info("ssl_object") is not None,
            "has_login": bool(session.authenticated),
        }
        save(record)
        return "250 OK"


def save(record: object) -> None:
    with Path("mails.jsonl").open("a") as file:
        file.write(json.dumps(record) + "\n")


def authenticate(_server: Any, _session: Any, _envelope: Any, _mechanism: str, login: Any) -> Any:
    return AuthResult(success=(login.login, login.password) == (USER.encode(), PASSWORD.encode()), handled=False)


async def main() -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    smtp = partial(SMTP, Handler(), hostname="localhost", data_size_limit=MAX_MAIL_BYTES, authenticator=authenticate)
    loop = asyncio.get_running_loop()
    plain, starttls, wrapped = map(int, PORTS)
    await loop.create_server(smtp, "127.0.0.1", plain)
    await loop.create_server(
        partial(smtp, tls_context=tls, require_starttls=True, auth_required=True), "127.0.0.1", starttls
    )
    await loop.create_server(partial(smtp, auth_require_tls=False), "127.0.0.1", wrapped, ssl=tls)
    await asyncio.Event().wait()


asyncio.run(main())
