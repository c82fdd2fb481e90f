from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from tests.daemon.conftest import receivers  # noqa: F401
from tests.support.programs import free_port


class MailServer:
    """Keeps the mail that it gets, except for the recipients in `unknown`."""

    def __init__(self):
        self.port, self.mail, self.unknown = free_port(), [], set()

    def url(self, to="ops@example.org"):
        return f"mailto://127.0.0.1:{self.port}?from=grangerd@example.org&to={to}"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.mail.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def smtp():
    server = MailServer()
    controller = Controller(server, hostname="127.0.0.1", port=server.port, server_hostname="test", ready_timeout=60)
    controller.start()
    yield server
    controller.stop()
