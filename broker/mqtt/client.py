"""A client of an MQTT broker: at most once, no stored session, and reconnecting."""

import asyncio
import contextlib
import os
import random
import secrets
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from typing import NoReturn

import structlog
from paho.mqtt.enums import MQTTProtocolVersion

from ...common.errors import InputError
from .endpoint import Endpoint
from .session import Receiver, Session

ANSWER_S = 10.0
KEEP_ALIVE_S = 15
BACK_OFF_S = (0.1, 10.0)
MAX_PACKET_BYTES = 16 * 2**20

log = structlog.get_logger()


class UnreachableError(InputError):
    """No broker answered. That may pass."""


class RefusedError(InputError):
    """The broker answered, and turned down our password, certificate or topics; or we turned down its own."""


class Client:
    """Calls `receive(topic, payload)` for each message on the topics in `reads`.

    Only MQTT 5 says that publishing was denied, but paho receives twice as fast under 3.1.1. So each
    connection is preceded by a short one under 5, which tries the topics in `writes` with an empty message.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        client_id: str,
        receive: Receiver,
        *,
        reads: Sequence[str] = (),
        writes: Sequence[str] = (),
        max_bytes: int = MAX_PACKET_BYTES,
    ) -> None:
        self.endpoint, self.receive = endpoint, receive
        self.client_id = f"{client_id}-{secrets.token_hex(8)}"  # whoever knew it could take the session over
        self.reads, self.writes, self.max_bytes = reads, writes, max_bytes
        self.first_connection = asyncio.Event()
        self.complaint = ""  # why it is not connected
        self._tls = endpoint.tls_context()
        self._session: Session | None = None

    @property
    def connected(self) -> bool:
        return self._session is not None

    @property
    def heard(self) -> float | None:
        """When the broker last sent anything, by the monotonic clock, if it is connected."""
        return self._session.heard if self._session else None

    def publish(self, topic: str, payload: bytes) -> None:
        """Send a message. Gossip heals loss, so it is dropped while the broker is away or lags."""
        if self._session and not self._session.congested:
            self._session.client.publish(topic, payload)

    async def connect(self) -> None:
        """Connect and subscribe, once."""
        try:
            if self.writes and self.endpoint.speaks_mqtt5:
                await self._try_writes()
            self._session = await self._subscribe()
        except OSError as error:
            raise self._explain(error) from None
        self.first_connection.set()

    async def stay_connected(self, on_connect: Callable[[], None] = lambda: None) -> NoReturn:
        """Reconnect for good. Only a refusal before the first success is raised: that is a wrong set-up."""
        delay = BACK_OFF_S[0]
        while True:
            try:
                if not self._session:
                    await self.connect()
                delay, self.complaint = BACK_OFF_S[0], ""
                log.info("connected", broker=str(self.endpoint))
                on_connect()
                await self._keep_alive()
            except (UnreachableError, RefusedError) as error:
                if isinstance(error, RefusedError) and not self.first_connection.is_set():
                    raise
                if self.complaint != str(error):
                    self.complaint = str(error)
                    log.warning(self.complaint, retrying=True)
            await asyncio.sleep(delay * random.uniform(0.5, 1))
            delay = min(2 * delay, BACK_OFF_S[1])

    def start_over(self, why: str) -> None:
        """Reconnect, which discards all that the broker and the sockets still hold for us."""
        if self._session:
            self._session.lose(ConnectionError(why))

    def close(self) -> None:
        if session := self._session:
            self._session = None
            session.client.disconnect()

    async def _try_writes(self) -> None:
        with contextlib.suppress(ConnectionError, TimeoutError):  # perhaps it has no MQTT 5
            async with self._logged_in(MQTTProtocolVersion.MQTTv5) as session:
                for topic in self.writes:
                    session.client.publish(topic, b"", qos=1)
                    if (await session.answer("on_publish"))[0].is_failure:
                        raise RefusedError(
                            f"the broker {self.endpoint} denied publishing on the topic {topic}"
                        )
                session.client.disconnect()

    async def _subscribe(self) -> Session:
        async with self._logged_in(MQTTProtocolVersion.MQTTv311) as session:
            if self.reads:
                session.client.subscribe([(topic, 0) for topic in self.reads])
                for topic, code in zip(self.reads, await session.answer("on_subscribe"), strict=False):
                    if code.is_failure:
                        raise RefusedError(
                            f"the broker {self.endpoint} denied subscribing to the topic {topic}"
                        )
        return session

    @contextlib.asynccontextmanager
    async def _logged_in(self, version: MQTTProtocolVersion) -> AsyncIterator[Session]:
        """A session, which is dropped if the block fails or takes too long."""
        session, endpoint = Session(self.client_id, version, self.receive, self.max_bytes), self.endpoint
        async with asyncio.timeout(ANSWER_S):
            loop = asyncio.get_running_loop()
            await loop.create_connection(lambda: session, endpoint.host, endpoint.port, ssl=self._tls)
            try:
                session.client.username_pw_set(endpoint.username, endpoint.password)
                session.client.connect(endpoint.host, endpoint.port, KEEP_ALIVE_S)
                (code,) = await session.answer("on_connect")
                if str(code) in ("Bad user name or password", "Not authorized"):
                    raise RefusedError(
                        f"the broker {endpoint} refused the user name or password: not authorised"
                    )
                if code.is_failure:
                    raise ConnectionError(f"it answered {str(code).lower()!r}")
                yield session
            except BaseException:
                session.transport.abort()
                raise

    async def _keep_alive(self) -> NoReturn:
        """Let paho ping, until the broker hangs up or falls silent."""
        session = self._session
        assert session
        while not (await asyncio.wait([session.lost], timeout=KEEP_ALIVE_S / 5))[0]:
            if session.client.loop_misc():
                session.lose(TimeoutError())
        self._session = None
        raise UnreachableError(f"lost the broker {self.endpoint}: {_cause(session.lost.result())}")

    def _explain(self, error: OSError) -> InputError:
        if isinstance(error, ssl.SSLCertVerificationError):
            return RefusedError(
                f"the certificate of the broker {self.endpoint} is wrong: {error.verify_message}"
            )
        if isinstance(error, ssl.SSLError) and "ALERT" in str(error):
            return RefusedError(f"the broker {self.endpoint} refused our certificate: {_cause(error)}")
        hint = ""
        if isinstance(error, ConnectionResetError | BrokenPipeError):
            hint = " Does it accept our certificate?" if self._tls else " Does it need TLS (mqtts://)?"
        return UnreachableError(f"cannot reach the broker {self.endpoint}: {_cause(error)}.{hint}")


def _cause(error: OSError) -> str:
    if isinstance(error, ssl.SSLError):
        return str(error.reason or error).lower().replace("_", " ")
    if error.errno and error.errno > 0:
        return os.strerror(error.errno).lower()
    return str(error.strerror or error) or ("no answer" if isinstance(error, TimeoutError) else "it hung up")
