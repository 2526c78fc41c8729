"""The process of one agent in `run --mode live`.

It reads its orders from standard input and writes news to standard output. When the input closes, because
the runner was interrupted or killed, it saves its trace and ends.
"""

import asyncio
import contextlib
import logging
import math
import os
import sys
import threading
from pathlib import Path

import msgspec
import structlog

from ...broker.mqtt.endpoint import Endpoint
from ...broker.network import Fault, Network
from ...common.errors import InputError
from ...common.tracebacks import explain
from ...node.config import AgentConfig
from ...node.trace import Record, without_steps
from ..tracefile import TraceWriter
from .driver import Driver, first_of, run_loop, signing_agent
from .emulation import EmulatingDriver

LENGTH_BYTES = 8


class Orders(msgspec.Struct):
    config: AgentConfig
    secret: bytes
    endpoint: Endpoint
    span: int
    network: Network
    faults: tuple[Fault, ...]
    snapshots: list[int]  # the ticks of each instance at which to report the state
    trace: str | None


class News(msgspec.Struct, omit_defaults=True):
    records: list[Record] = []  # all but the steps
    snapshot: tuple[int, int, bytes] | None = None  # instance, number, state
    lost_steps: int = 0
    failure: str = ""
    bad_input: bool = False


def framed(value: Orders | News) -> bytes:
    data = msgspec.msgpack.encode(value)
    return len(data).to_bytes(LENGTH_BYTES) + data


class Worker:
    def __init__(self, orders: Orders, news_descriptor: int) -> None:
        self.orders, self.news_descriptor = orders, news_descriptor

    def tell(self, news: News) -> None:
        with contextlib.suppress(BrokenPipeError), open(self.news_descriptor, "wb", closefd=False) as pipe:
            pipe.write(framed(news))

    async def run(self) -> None:
        orders = self.orders
        self.writer = TraceWriter(Path(orders.trace), orders.config.info) if orders.trace else None
        agent = signing_agent(orders.config, orders.secret, tracing=bool(self.writer))
        emulates = orders.faults or not orders.network.ideal
        driver = (EmulatingDriver if emulates else Driver)(agent, orders.endpoint, orders.span, self._record)
        if isinstance(driver, EmulatingDriver):
            driver.suffer(orders.network, orders.faults)
        await first_of(driver.run(patience_s=math.inf), self._snapshots(driver), _input_closed())
        if driver.started.is_set() and not driver.finished:
            driver.apply(agent.stop(driver.now()))
            driver.flush()
        self.tell(News(lost_steps=getattr(driver, "lost_steps", 0)))

    def _record(self, records: list[Record]) -> None:
        if self.writer:
            self.writer.append(records)
        if findings := without_steps(records):
            self.tell(News(findings))

    async def _snapshots(self, driver: Driver) -> None:
        await driver.started.wait()
        for instance in range(driver.settings.instances if self.orders.snapshots else 0):
            for number, tick in enumerate(self.orders.snapshots):
                await asyncio.sleep(
                    (instance * driver.settings.ticks + tick - driver.now()) / driver.ticks_per_s
                )
                if not getattr(driver, "down", False) and driver.agent.latest.after:
                    self.tell(News(snapshot=(instance, number, driver.agent.estimate.tobytes())))
        await asyncio.Future()


def _input_closed() -> asyncio.Future[None]:
    loop = asyncio.get_running_loop()
    closed = asyncio.Event()

    def watch() -> None:
        os.read(0, 1)
        with contextlib.suppress(RuntimeError):  # the loop has ended
            loop.call_soon_threadsafe(closed.set)

    threading.Thread(target=watch, daemon=True).start()
    return asyncio.ensure_future(closed.wait())  # type: ignore[arg-type]


def main() -> None:
    news_descriptor = os.dup(1)
    os.dup2(2, 1)  # a plug-in may print
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
    size = int.from_bytes(sys.stdin.buffer.read(LENGTH_BYTES))
    if not size or len(data := sys.stdin.buffer.read(size)) < size:
        return
    worker = Worker(msgspec.msgpack.decode(data, type=Orders), news_descriptor)
    structlog.contextvars.bind_contextvars(agent=worker.orders.config.info.id)
    try:
        run_loop(worker.run())
    except Exception as error:
        if not (message := explain(error) or (str(error) if isinstance(error, OSError) else None)):
            raise
        worker.tell(News(failure=message, bad_input=isinstance(error, InputError)))


if __name__ == "__main__":
    main()
