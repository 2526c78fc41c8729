"""The MQTT link, against the embedded broker and Mosquitto."""

import asyncio
import subprocess

import psutil
import pytest
from conftest import program
from fleet import free_port, plain_mosquitto
from msgspec.structs import replace
from paho.mqtt import publish

from gossipguard.broker.mqtt.client import Client, RefusedError, UnreachableError
from gossipguard.broker.mqtt.embedded import embedded_broker
from gossipguard.broker.mqtt.endpoint import Endpoint, parse_url
from gossipguard.common.errors import InputError


async def connected(endpoint, **topics):
    inbox = asyncio.Queue()
    link = Client(endpoint, str(id(inbox)), lambda *message: inbox.put_nowait(message), **topics)
    await link.connect()
    return link, inbox


@pytest.mark.asyncio
async def test_the_embedded_broker_stays_on_loopback_and_needs_its_password():
    async with embedded_broker() as endpoint:
        listeners = [c.laddr.ip for c in psutil.Process().net_connections() if c.laddr.port == endpoint.port]
        assert listeners == ["127.0.0.1"]
        for wrong in ({"password": "guess"}, {"password": None}, {"username": None}):
            with pytest.raises(RefusedError, match="password"):
                await connected(replace(endpoint, **wrong))


@pytest.mark.asyncio
async def test_a_broker_without_mqtt_5_carries_large_messages_too():
    async with embedded_broker() as endpoint:
        link, inbox = await connected(replace(endpoint, speaks_mqtt5=True), reads=["t/+"], writes=["t/ann"])
        link.publish("t/ann", bytes(10**6))
        assert await asyncio.wait_for(inbox.get(), 30) == ("t/ann", bytes(10**6))


@pytest.mark.asyncio
async def test_a_denied_topic_is_named(tmp_path):
    program("mosquitto")
    (tmp_path / "acl").write_text("topic mine\n")
    denial = pytest.raises(RefusedError, match="denied publishing on the topic theirs")
    with (
        plain_mosquitto(tmp_path, "allow_anonymous true", f"acl_file {tmp_path / 'acl'}") as (port, _),
        denial,
    ):
        await connected(Endpoint(host="127.0.0.1", port=port), writes=["mine", "theirs"])


@pytest.mark.asyncio
async def test_mosquitto_refusing_a_password_is_named(tmp_path, monkeypatch):
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "ann", "p@ss"], check=True)
    with plain_mosquitto(tmp_path, f"password_file {tmp_path / 'users'}") as (port, _):
        with pytest.raises(RefusedError, match="password") as refusal:
            await connected(parse_url(f"mqtt://ann:guess@127.0.0.1:{port}"))
        assert "guess" not in str(refusal.value)
        monkeypatch.setenv("GOSSIPGUARD_BROKER_PASSWORD", "p@ss")
        link, _ = await connected(parse_url(f"mqtt://ann@127.0.0.1:{port}"))
        assert link.connected


@pytest.mark.asyncio
async def test_retained_and_oversized_messages_of_an_open_broker_are_not_passed_on(tmp_path):
    program("mosquitto")
    with plain_mosquitto(tmp_path) as (port, _):
        endpoint = Endpoint(host="127.0.0.1", port=port)
        publish.single("t", b"old", qos=1, retain=True, hostname="127.0.0.1", port=port)
        link, inbox = await connected(endpoint, reads=["t"], max_bytes=1000)
        link.publish("t", bytes(2000))
        link.publish("t", b"fresh")
        assert await asyncio.wait_for(inbox.get(), 30) == ("t", b"fresh")

        keeping = asyncio.create_task(link.stay_connected(lambda: link.publish("t", b"connected")))
        await inbox.get()
        link.publish("t", bytes(10**7))
        assert await asyncio.wait_for(inbox.get(), 30) == ("t", b"connected")
        keeping.cancel()


@pytest.mark.asyncio
async def test_an_absent_broker_and_a_web_server_are_told_apart():
    with pytest.raises(UnreachableError, match="connection refused"):
        await connected(Endpoint(host="127.0.0.1", port=free_port()))
    answer = b"HTTP/1.1 400 Bad Request\r\n" + b"Server: mock\r\n" * 10
    async with await asyncio.start_server(lambda _, writer: writer.write(answer), "127.0.0.1", 0) as server:
        with pytest.raises(UnreachableError, match="does not speak MQTT"):
            await connected(Endpoint(host="127.0.0.1", port=server.sockets[0].getsockname()[1]))


def test_plain_mqtt_to_another_host_needs_a_flag():
    with pytest.raises(InputError, match="--allow-plain"):
        parse_url("mqtt://broker.example")
    assert parse_url("mqtt://broker.example", allow_plain=True).port == 1883
    assert parse_url("mqtts://broker.example").port == 8883
    assert str(parse_url("mqtt://ann:secret@[::1]:7")) == "mqtt://[::1]:7"


@pytest.mark.parametrize(
    "url", ["http://localhost", "mqtt://", "mqtt://localhost:port", "mqtts://a..b", "mqtts://h?x=1"]
)
def test_a_wrong_url_is_refused(url):
    with pytest.raises(InputError, match="URL"):
        parse_url(url)
