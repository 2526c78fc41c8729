"""One connection of a paho client, carried by an asyncio transport in place of a socket and a thread.

paho reads a byte or two at a time. This way each costs no system call, and connecting never blocks.
"""

import asyncio
import io
import time
from collections.abc import Callable
from typing import Any, cast

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

MAX_BACKLOG_BYTES = 2**20
FRESH_PUBLISH = 0x30  # at most once, as we subscribe, and not retained

Receiver = Callable[[str, bytes], None]


class Session(asyncio.Protocol):
    """To asyncio a protocol, and to paho a socket."""

    def __init__(
        self, client_id: str, version: MQTTProtocolVersion, receive: Receiver, max_bytes: int
    ) -> None:
        self.receive, self.max_bytes = receive, max_bytes
        self.client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=version, reconnect_on_failure=False
        )
        self.client._create_socket = lambda: self  # type: ignore[method-assign]
        self.client._handle_publish = self._handle_publish  # type: ignore[method-assign]
        self.congested, self.heard = False, time.monotonic()  # when the broker last sent anything
        self._loop = asyncio.get_running_loop()
        self.lost: asyncio.Future[OSError] = self._loop.create_future()
        self._unread, self._unsent, self._unparsed = io.BytesIO(), list[bytes | bytearray](), 0

    async def answer(self, callback: str) -> list[ReasonCode]:
        """The reason codes that paho next gives to `on_connect`, `on_subscribe` or `on_publish`."""
        answer: asyncio.Future[Any] = self._loop.create_future()
        setattr(self.client, callback, lambda *given: None if answer.done() else answer.set_result(given[3]))
        await asyncio.wait([answer, self.lost], return_when=asyncio.FIRST_COMPLETED)
        setattr(self.client, callback, None)
        if not answer.done():
            raise self.lost.result()
        codes = answer.result()
        return codes if isinstance(codes, list) else [codes]

    def lose(self, error: OSError) -> None:
        if not self.lost.done():
            self.lost.set_result(error)
        self.transport.abort()

    def _handle_publish(self) -> MQTTErrorCode:
        """In place of paho's own, whose message objects cost a busy agent a fifth of its time."""
        self._unparsed, packet = 0, self.client._in_packet
        body = bytes(packet["packet"])
        topic_end = 2 + int.from_bytes(body[:2])
        if packet["command"] == FRESH_PUBLISH and topic_end < len(body) <= self.max_bytes:
            self.receive(body[2:topic_end].decode(errors="replace"), body[topic_end:])
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.transport.set_write_buffer_limits(MAX_BACKLOG_BYTES)

    def connection_lost(self, exc: Exception | None) -> None:
        self.lose(exc if isinstance(exc, OSError) else ConnectionResetError("it hung up"))

    def pause_writing(self) -> None:
        self.congested = True

    def resume_writing(self) -> None:
        self.congested = False

    def data_received(self, data: bytes) -> None:
        self._unread = unread = io.BytesIO(data)
        self._unparsed, self.heard = self._unparsed + len(data), time.monotonic()
        while unread.tell() < len(data) and not self.lost.done():
            if self.client.loop_read():
                self.lose(ConnectionError("it ended the session, or does not speak MQTT"))
        if self._unparsed > self.max_bytes + len(data):
            self.lose(ConnectionError(f"it sent a packet of over {self.max_bytes:,} bytes"))
        self._flush()

    def recv(self, buffer_size: int) -> bytes:
        if data := self._unread.read(buffer_size):
            return data
        raise BlockingIOError

    def send(self, buffer: bytes | bytearray) -> int:
        """What one turn of the loop sends goes out in one write."""
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent.append(buffer)
        return len(buffer)

    def close(self) -> None:
        self._flush()
        self.transport.close()

    def fileno(self) -> int:
        return -1

    def setblocking(self, flag: bool) -> None:
        pass

    def _flush(self) -> None:
        if self._unsent and not self.transport.is_closing():
            self.transport.write(b"".join(self._unsent))
        self._unsent.clear()
