"""An installed copy needs nothing from the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.prerequisites import missing

ROOT = Path(__file__).resolve().parents[1]
PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")
# The build backend and the dependencies are already here, so nothing is downloaded.
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, timeout=300)
    return result.stdout.decode()


@pytest.fixture
def wheel(tmp_path):
    run(sys.executable, *PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path / "dist", ROOT)
    return next((tmp_path / "dist").glob("*.whl"))


@pytest.fixture
def git_url():
    """The last commit, so this fails when a needed file is not in git."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        missing("this is not a git checkout, or git is not installed")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_installed_copy_runs_the_demo_from_another_folder(source, request, tmp_path):
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": environment, "platbase": environment})
    scripts, packages = Path(paths["scripts"]), Path(paths["purelib"])
    # This lends the present packages but not their .pth files, one of which names the checkout.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = scripts / "python"
    target = request.getfixturevalue(source)
    run(python, *PIP, "install", *OFFLINE, "--ignore-installed", target, cwd=tmp_path)

    where = run(python, "-c", "import calliindex; print(calliindex.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(packages)
    output = run(scripts / "calliindex", "demo", cwd=tmp_path)
    unseen = [path.name for path in (ROOT / "calliindex/sample/unseen").iterdir()]
    assert unseen
    assert [name for name in unseen if name not in output] == []


def test_the_lock_file_satisfies_every_declared_requirement():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    # Parsing also refuses an index option or a local path.
    pins = [Requirement(line) for line in lines if not line.startswith("#")]
    for wanted in (Requirement(text) for group in groups for text in group):
        name = canonicalize_name(wanted.name)
        versions = [clause.version for pin in pins if pin.name == name for clause in pin.specifier]
        assert versions, f"{name} is not pinned; run ops/lock"
        assert all(version in wanted.specifier for version in versions), f"run ops/lock: {wanted}"
