"""The units start commands that exist, under settings that exist."""

import configparser
import shlex
from pathlib import Path

import pytest

from calliindex.settings import load_settings

FOLDER = Path(__file__).resolve().parents[1] / "ops/systemd"


@pytest.mark.parametrize("name", ["worker", "beat", "web"])
def test_a_unit_starts_a_command_whose_home_it_may_write_to(name, cli, monkeypatch):
    unit = configparser.ConfigParser()
    unit.read_string((FOLDER / f"calliindex-{name}.service").read_text())
    _, *arguments = shlex.split(unit["Service"]["ExecStart"])
    assert cli(*arguments, "--help").code == 0
    for line in shlex.split((FOLDER / "calliindex.env.example").read_text(), comments=True):
        monkeypatch.setenv(*line.split("=", 1))
    assert load_settings().home == Path("/var/lib", unit["Service"]["StateDirectory"])
