"""A broker for one run on one machine: amqtt, on loopback only, with a password made for the run."""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial

from amqtt.broker import Broker
from amqtt.plugins.base import BaseAuthPlugin
from amqtt.session import Session

from .endpoint import Endpoint

HOST = "127.0.0.1"

logging.getLogger("amqtt").addHandler(logging.NullHandler())
logging.getLogger("transitions").addHandler(logging.NullHandler())


class RunPassword(BaseAuthPlugin):  # type: ignore[misc]
    @dataclass
    class Config:
        password: str

    async def authenticate(self, *, session: Session) -> bool:
        given = (session.password or "").encode()
        return secrets.compare_digest(given, self.config.password.encode()) and not session.will_flag


@contextlib.asynccontextmanager
async def embedded_broker() -> AsyncIterator[Endpoint]:
    password = secrets.token_hex(16)
    plugins = {f"{__name__}.{RunPassword.__name__}": {"password": password}}
    # The listener is ours, so that the system picks a free port and we learn which.
    broker = Broker({"listeners": {"default": {"type": "external"}}, "plugins": plugins})
    await broker.start()
    server = await asyncio.start_server(partial(broker.stream_connected, listener_name="default"), HOST, 0)
    try:
        port = server.sockets[0].getsockname()[1]
        yield Endpoint(host=HOST, port=port, username="agent", password=password, speaks_mqtt5=False)
    finally:
        server.close()
        await broker.shutdown()
