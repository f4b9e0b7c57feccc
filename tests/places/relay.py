"""A TCP relay on loopback that delays, counts and cuts what passes through it."""

import asyncio
import threading
import time


class Relay:
    def __init__(self, target_port, round_trip=0.0):
        self.round_trip = round_trip
        self.received = 0  # bytes from the server
        self._target_port = target_port
        self._cuts = []
        self._passed = 0
        self._connections = set()  # the loop holds its tasks only weakly
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, limit=1 << 22))
        self.port = self._server.sockets[0].getsockname()[1]
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def cut_after(self, *byte_counts):
        """When so many more bytes have passed in either direction, the connection that carries them is cut."""
        self._cuts = [self._passed + count for count in byte_counts]

    @property
    def cuts_left(self):
        return len(self._cuts)

    async def _serve(self, reader, writer):
        self._connections.add(asyncio.current_task())
        try:
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target_port, limit=1 << 22)
        except OSError:
            return writer.transport.abort()
        try:
            async with asyncio.TaskGroup() as group:
                for source, sink in ((reader, far_writer), (far_reader, writer)):
                    queue = asyncio.Queue(64)
                    group.create_task(self._receive(source, queue, source is far_reader))
                    group.create_task(self._send(queue, sink))
        except* OSError:
            pass
        writer.transport.abort()
        far_writer.transport.abort()

    async def _receive(self, reader, queue, is_from_server):
        data = True
        while data:
            data = await reader.read(1 << 20)
            self.received += len(data) * is_from_server
            await queue.put((time.monotonic() + self.round_trip / 2, data))

    async def _send(self, queue, writer):
        writer.transport.set_write_buffer_limits(0)
        while True:
            due, data = await queue.get()
            await asyncio.sleep(max(due - time.monotonic(), 0))
            if not data:
                return writer.write_eof()
            self._passed += len(data)
            if self._cuts and self._passed >= self._cuts[0]:
                self._cuts.pop(0)
                writer.write(data[: len(data) // 2])
                raise ConnectionAbortedError
            writer.write(data)
            await writer.drain()
