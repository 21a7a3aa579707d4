"""Python runs this at start-up when it is on PYTHONPATH, which is how tests reach a worker."""

import os
import signal
import time
from pathlib import Path

from calliindex.store import originals

_get_small = originals.get_small


def get_small(session, hashes):
    files = _get_small(session, hashes)
    for data in files.values():
        if data.endswith(b"crash"):
            os.kill(os.getpid(), signal.SIGKILL)
        if data.endswith(b"stall"):
            Path(os.environ["STALLED_FILE"]).write_text(str(os.getpid()))
            time.sleep(600)
    return files


originals.get_small = get_small
