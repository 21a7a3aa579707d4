"""Python runs this at start-up when it is on PYTHONPATH, which is how tests reach a worker."""

import os
import signal
import time
from pathlib import Path

from calliindex.store import originals

_get = originals.get


def get(session, sha256):
    data = _get(session, sha256)
    if data.endswith(b"crash"):
        os.kill(os.getpid(), signal.SIGKILL)
    if data.endswith(b"stall"):
        Path(os.environ["STALLED_FILE"]).write_text(str(os.getpid()))
        time.sleep(600)
    return data


originals.get = get
