"""A worker with nothing but a generated gRPC client. It speaks CDP on the Devtools stream and prints a page's title.

Usage:
    examples/grpc-python/generate.sh generated
    PYTHONPATH=generated python3 examples/grpc-python/worker.py URL
"""

import asyncio
import json
import os
import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import grpc
from browserbroker.v1 import lease_pb2 as lease
from browserbroker.v1 import lease_service_pb2 as api
from browserbroker.v1.lease_service_pb2_grpc import LeaseServiceStub

MAX_FRAME_BYTES = 1 << 20


class BrokerError(Exception):
    """The lease ended, or the browser refused a command."""


@asynccontextmanager
async def hold_lease(service: LeaseServiceStub) -> AsyncIterator[api.Grant]:
    """Waits for a lease, keeps it alive, and releases it."""
    granted: asyncio.Future[api.Grant] = asyncio.get_running_loop().create_future()
    finished = asyncio.Event()

    async def requests() -> AsyncIterator[api.HoldRequest]:
        options = lease.LeaseOptions(labels={"worker": "python-example"})
        yield api.HoldRequest(acquire=api.Acquire(request_id=str(uuid.uuid4()), options=options))
        interval = (await granted).ttl.ToMilliseconds() / 3000
        while not finished.is_set():
            try:
                await asyncio.wait_for(finished.wait(), interval)
            except asyncio.TimeoutError:
                yield api.HoldRequest(heartbeat=api.Heartbeat())
        yield api.HoldRequest(release=api.Release())

    async def listen() -> None:
        async for response in service.Hold(requests()):
            if response.HasField("queued"):
                print(f"number {response.queued.position} in the queue", file=sys.stderr)
            elif response.HasField("grant"):
                granted.set_result(response.grant)
            elif response.HasField("end") and response.end.reason != lease.END_REASON_RELEASED:
                raise BrokerError(f"the lease ended: {response.end.message}")

    listening = asyncio.create_task(listen())
    try:
        either: list[asyncio.Future[Any]] = [granted, listening]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not granted.done():
            raise BrokerError("the broker granted no lease")
        yield granted.result()
    finally:
        finished.set()
        await listening


class Devtools:
    """One CDP connection. It does not resume after a broken stream, so it keeps nothing to send again."""

    def __init__(self, service: LeaseServiceStub) -> None:
        self._stream = service.Devtools()
        self._sent = 0
        self._received = 0
        self._last_id = 0
        self._events: list[dict[str, Any]] = []

    async def open(self, grant: api.Grant) -> None:
        key = lease.LeaseKey(id=grant.id, secret=grant.secret)
        await self._stream.write(api.DevtoolsRequest(open=api.DevtoolsOpen(lease=key, connection_id="main")))

    async def call(self, method: str, session: str = "", **params: object) -> dict[str, Any]:
        """Runs a command and returns its result."""
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": params}
        await self._send(json.dumps((command | {"sessionId": session}) if session else command).encode())
        while (message := await self._receive()).get("id") != self._last_id:
            self._events.append(message)
        if "error" in message:
            raise BrokerError(f"{method}: {message['error']['message']}")
        return dict(message["result"])

    async def wait_for(self, method: str, **params: object) -> None:
        """Returns once an event with these parameters has come."""
        while True:
            event = self._events.pop(0) if self._events else await self._receive()
            if event.get("method") == method and all(event["params"].get(k) == v for k, v in params.items()):
                return

    async def _send(self, message: bytes) -> None:
        for start in range(0, len(message), MAX_FRAME_BYTES):
            end = start + MAX_FRAME_BYTES
            await self._write(message[start:end], more=end < len(message))

    async def _write(self, data: bytes = b"", more: bool = False) -> None:
        frame = api.Frame(offset=self._sent, data=data, more=more, ack=self._received)
        await self._stream.write(api.DevtoolsRequest(frame=frame))
        self._sent += len(data)

    async def _receive(self) -> dict[str, Any]:
        message = bytearray()
        while (response := await self._stream.read()) is not grpc.aio.EOF:
            frame = response.frame
            if frame.HasField("end"):
                raise BrokerError(f"the connection ended: {frame.end.lease_end.message or frame.end.message}")
            if frame.data:
                message += frame.data
                self._received += len(frame.data)
                await self._write()  # the broker stops sending to a worker that does not acknowledge
                if not frame.more:
                    return dict(json.loads(message))
        raise BrokerError("the broker closed the stream")


async def title_of(cdp: Devtools, url: str) -> str:
    target = (await cdp.call("Target.createTarget", url="about:blank"))["targetId"]
    page = (await cdp.call("Target.attachToTarget", targetId=target, flatten=True))["sessionId"]
    await cdp.call("Page.enable", page)
    await cdp.call("Page.setLifecycleEventsEnabled", page, enabled=True)
    navigation = await cdp.call("Page.navigate", page, url=url)
    if "errorText" in navigation:
        raise BrokerError(f"{url}: {navigation['errorText']}")
    await cdp.wait_for("Page.lifecycleEvent", name="load", loaderId=navigation["loaderId"])
    return str((await cdp.call("Runtime.evaluate", page, expression="document.title"))["result"]["value"])


async def main(url: str) -> None:
    async with grpc.aio.insecure_channel(os.environ.get("BROKER_ADDR") or "127.0.0.1:7070") as channel:
        service = LeaseServiceStub(channel)
        async with hold_lease(service) as grant:
            cdp = Devtools(service)
            await cdp.open(grant)
            print(await title_of(cdp, url))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: worker.py URL")
    try:
        asyncio.run(main(sys.argv[1]))
    except BrokerError as error:
        sys.exit(str(error))
    except grpc.aio.AioRpcError as error:
        sys.exit(error.details())
