import subprocess
import sys

import pytest

SCRIPT = """
import threading
from calliindex.jobs.pool import _ready_to_fork
from calliindex.services.context import open_context

with open_context() as context:
    print(_ready_to_fork(context.database))
    with open_context():
        print(_ready_to_fork(context.database))
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    print(_ready_to_fork(context.database))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_workers_are_not_forked_beside_another_connection_or_thread():
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert said.split() == ["True", "False", "False"]
