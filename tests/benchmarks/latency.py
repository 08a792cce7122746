"""A TCP relay that makes each round trip longer, as distance would, without limiting what is under way."""

import asyncio
import threading
from contextlib import contextmanager


@contextmanager
def delayed(port, round_trip):
    """Yields a loopback port that leads to the given one."""
    loop = asyncio.new_event_loop()

    class Leg(asyncio.Protocol):
        def __init__(self, other=None):
            self.other = other

        def connection_made(self, transport):
            self.transport = transport
            if self.other is None:
                transport.pause_reading()
                self.dialing = loop.create_task(self.dial())

        async def dial(self):
            _transport, self.other = await loop.create_connection(lambda: Leg(self), "127.0.0.1", port)
            self.transport.resume_reading()

        def data_received(self, data):
            loop.call_later(round_trip / 2, self.other.transport.write, data)

        def connection_lost(self, error):
            if self.other:
                loop.call_later(round_trip, self.other.transport.close)

    server = loop.run_until_complete(loop.create_server(Leg, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(loop.stop)
