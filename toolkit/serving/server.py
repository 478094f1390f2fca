"""The process that serves: uvicorn, tuned for short requests, with an end that no client can hold up."""

import asyncio
import gc
import signal
import socket
import sys

import uvicorn

from toolkit.serving.app import App

# Once the model has nothing left to do, an upload or a download has this long to finish.
GRACE_SECONDS = 3
_TICKS_PER_SECOND = 10
# A thread that wants Python's lock gets it after this long. The usual 5 ms, many times a request, would add up.
_SWITCH_SECONDS = 0.0005


class Server(uvicorn.Server):
    def __init__(self, app: App) -> None:
        super().__init__(uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False, ws="none"))
        self._lanes = app.lanes

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        cutting = asyncio.create_task(self._cut_stalled())
        await super().shutdown(sockets)
        cutting.cancel()

    async def _cut_stalled(self) -> None:
        """uvicorn's own time limit would also end the predictions that are still being made."""
        idle = 0
        while idle < GRACE_SECONDS * _TICKS_PER_SECOND:
            await asyncio.sleep(1 / _TICKS_PER_SECOND)
            idle = 0 if self._lanes.busy else idle + 1
        for connection in list(self.server_state.connections):
            connection.transport.abort()


def new_server(app: App) -> Server:
    """This changes settings of the whole process, so only a command calls it."""
    server = Server(app)
    # uvicorn finishes what is in flight and then raises the signal again, which should end the process quietly.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # or each full collection would stop all requests to look through the libraries' objects
    return server
