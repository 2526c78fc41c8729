"""The monitor's HTTP server. No request changes anything."""

import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
import prometheus_client
from aiohttp import typedefs, web

from ...broker.mqtt.endpoint import is_loopback
from ...common.errors import InputError
from ...common.ids import slug
from ...node.defences.proofs.file import proof_bytes
from ...scenarios.graph import Graph
from ..pictures.layout import lay_out
from ..web.page import drawing, render
from .metrics import Metrics
from .state import FleetState
from .view import view

HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


@asynccontextmanager
async def serving(fleet: FleetState, host: str, port: int) -> AsyncIterator[str]:
    """Gives the page's address."""
    runner = web.AppRunner(_application(fleet, is_loopback(host)), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise InputError(
                f"cannot listen on {host}, port {port}: {cause}. See --listen and --port"
            ) from None
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


def _application(fleet: FleetState, private: bool) -> web.Application:
    agents, registry = {slug(agent): agent for agent in fleet.members}, prometheus_client.CollectorRegistry()
    edition = secrets.token_hex(8)  # an open page loads itself again when another monitor answers
    page = _page(fleet, edition)
    registry.register(Metrics(fleet))
    prometheus_client.ProcessCollector(registry=registry)

    def answer(body: bytes, kind: str) -> web.Response:
        return web.Response(body=body, headers=HEADERS | {"Content-Type": kind})

    async def index(_: web.Request) -> web.Response:
        return answer(page, "text/html; charset=utf-8")

    async def state(_: web.Request) -> web.Response:
        return answer(msgspec.json.encode(view(fleet) | {"edition": edition}), "application/json")

    async def metrics(_: web.Request) -> web.Response:
        return answer(prometheus_client.generate_latest(registry), "text/plain; version=0.0.4; charset=utf-8")

    async def proof(request: web.Request) -> web.Response:
        agent, by = (agents.get(request.match_info[role], "") for role in ("agent", "by"))
        if not ((complaint := fleet.complaints.get((by, agent))) and complaint.steps):
            raise web.HTTPNotFound
        under = complaint.under
        return answer(
            proof_bytes(under.settings, under.neighbours[agent], complaint.steps), "application/json"
        )

    application = web.Application(middlewares=[_local_names_only] if private else [])
    routes = {
        "/": index,
        "/state.json": state,
        "/metrics": metrics,
        "/proofs/{agent:[a-z0-9-]+}.by.{by:[a-z0-9-]+}.json": proof,
    }
    application.add_routes(web.get(path, handler) for path, handler in routes.items())
    return application


@web.middleware
async def _local_names_only(request: web.Request, handler: typedefs.Handler) -> web.StreamResponse:
    """A web page could otherwise point its own name at loopback, and read ours (DNS rebinding)."""
    name = request.host if request.host.endswith("]") else request.host.rsplit(":", 1)[0]
    if not is_loopback(name.strip("[]")):
        raise web.HTTPForbidden(text="This monitor answers to localhost only. See its --listen option.")
    return await handler(request)


def _page(fleet: FleetState, edition: str) -> bytes:
    agents = list(fleet.members)
    graph = Graph.from_pairs(
        [(agent, other) for agent in agents for other in fleet.members[agent].neighbours], agents
    )
    layout = lay_out(Graph(agents, graph.edges, positions=fleet.positions))
    data = {"drawing": drawing(layout, agents), "shown": layout.shown.tolist(), "edition": edition}
    return render(
        "monitor/monitor.html", ["monitor/monitor.js"], data, title=f"{fleet.name} · monitor"
    ).encode()
