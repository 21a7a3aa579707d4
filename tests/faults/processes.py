"""Real commands, each in a process group of its own."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support import COMMAND


class Command:
    def __init__(self, log, *arguments, **variables):
        self.log = log
        self._call = [*COMMAND, *map(str, arguments)]
        self._environment = os.environ | {name: str(value) for name, value in variables.items()}
        self.start()

    def start(self):
        with self.log.open("a") as output:
            self.process = subprocess.Popen(
                self._call,
                env=self._environment,
                stdout=output,
                stderr=output,
                start_new_session=True,
                # A shell ignores Ctrl-C in what it runs in the background, and that is inherited.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def signal_group(self, number):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.signal_group(signal.SIGKILL)
        self.process.wait()

    def children(self):
        """Their ids and command lines, on Linux."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if f"\nPPid:\t{self.process.pid}\n" in (folder / "status").read_text():
                    found[int(folder.name)] = (folder / "cmdline").read_bytes()
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
