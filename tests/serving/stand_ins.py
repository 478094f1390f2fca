"""What a second process can import without loading a model."""

import os
import threading
from pathlib import Path

from toolkit.serving.schema import Reply


def obey(jobs):
    """Replies with the process's id. "exit" ends the process, and a path is created and then never answered."""
    (order,) = jobs[0].inputs
    if order == "exit":
        os._exit(1)
    if isinstance(order, Path):
        order.touch()
        threading.Event().wait()
    return [Reply(200, str(os.getpid()).encode())]
