"""Following a tutorial as its reader does: in one shell, from the first command to the last."""

import re
import subprocess
from pathlib import Path

TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"
_STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
_END_OF_STEP = "-- end of step --"


def steps_of(name):
    """Each block of commands, with the output that the page shows under it."""
    return _STEP.findall((TUTORIALS / f"{name}.md").read_text(encoding="utf-8"))


def first_missing(shown, output):
    """Of the lines shown, the first that the output lacks in that order. … matches anything."""
    printed = (" ".join(line.split()) for line in output.splitlines())
    for line in shown.splitlines():
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        if not any(re.fullmatch(pattern, one) for one in printed):
            return line
    return None


def follow(name, folder, environment):
    steps = steps_of(name)
    script = "".join(f"{commands}echo {_END_OF_STEP}\n" for commands, _ in steps)
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
    )
    assert done.returncode == 0, done.stdout
    outputs = done.stdout.split(_END_OF_STEP)[:-1]
    for (commands, shown), output in zip(steps, outputs, strict=True):
        assert first_missing(shown, output) is None, f"{name}: {commands}printed:{output}"
