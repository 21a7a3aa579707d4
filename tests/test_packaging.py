"""An installed copy needs nothing from the checkout."""

import os
import re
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
from tests.tutorials import TUTORIALS, follow

ROOT = Path(__file__).resolve().parents[1]
PIP = ("-m", "pip", "--quiet", "--disable-pip-version-check")
# The build backend and the dependencies are already here, so nothing is downloaded.
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir")
# Each is slow, so the two installs share them out.
FOLLOWED = {"wheel": ["student"], "git_url": ["curator", "examiner"]}


def run(*command, **options):
    result = subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=300, **options)
    return result.stdout.decode()


def install(target, environment):
    """Into a new environment, whose folder of commands is returned."""
    venv.create(environment, symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": environment, "platbase": environment})
    scripts, packages = Path(paths["scripts"]), Path(paths["purelib"])
    # This lends the present packages but not their .pth files, one of which names the checkout.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    arguments = ("install", *OFFLINE, "--ignore-installed", "--no-compile", target)
    run(scripts / "python", *PIP, *arguments, cwd=environment, env=shell())
    return scripts


def shell(*scripts):
    """The environment of a user who has no checkout, with these folders first on the PATH."""
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return kept | {"PATH": os.pathsep.join([*map(str, scripts), kept["PATH"]])}


def files_under(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes()
        for file in folder.rglob("*")
        if file.is_file()
    }


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, *PIP, "wheel", *OFFLINE, "--wheel-dir", dist, ROOT)
    return install(next(dist.glob("*.whl")), tmp_path_factory.mktemp("from-wheel"))


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """The last commit, so this fails when a needed file is not in git."""
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        missing("this is not a git checkout, or git is not installed")
    return install(f"git+{ROOT.as_uri()}", tmp_path_factory.mktemp("from-git"))


@pytest.mark.parametrize("source", FOLLOWED)
def test_an_installed_copy_ships_the_sample_and_the_catalogues_files(source, request, tmp_path):
    scripts = request.getfixturevalue(source)
    asking = "import calliindex; print(calliindex.__file__)"
    package = Path(run(scripts / "python", "-c", asking, cwd=tmp_path, env=shell()).strip()).parent
    assert package.is_relative_to(scripts.parent)
    for folder in ("sample", "web/pages/static", "web/pages/templates"):
        assert files_under(package / folder) == files_under(ROOT / "calliindex" / folder)
    (viewer,) = package.glob("web/pages/static/openseadragon-*")
    assert {"openseadragon.min.js", "LICENSE.txt"} <= files_under(viewer).keys()


def test_an_installed_copy_runs_the_demo_from_another_folder(wheel, tmp_path, home):
    output = run(wheel / "calliindex", "demo", cwd=tmp_path, env=shell())

    unseen = [path.name for path in (ROOT / "calliindex/sample/unseen").iterdir()]
    assert unseen
    assert [name for name in unseen if name not in output] == []
    assert re.search(
        r"main text +28 +semi-cursive .*\n +colophon +10 +standard .*\n +stamp", output
    )
    truth = (ROOT / "calliindex/sample/texts/night-mooring.txt").read_text("utf-8").split()
    read = [re.search(rf"{line} +(\S+)", output)[1] for line in truth]
    right = sum(a == b for a, b in zip("".join(truth), "".join(read), strict=True))
    assert right >= 25
    assert f"{right} of 28 characters read rightly" in output
    assert output.endswith(f"run: {wheel.resolve() / 'calliindex'} demo --serve\n")
    assert [*home.iterdir(), *tmp_path.iterdir()] == []


@pytest.mark.parametrize(
    ("source", "name"), [(source, name) for source, names in FOLLOWED.items() for name in names]
)
def test_a_tutorial_shows_what_an_installed_copy_prints(source, name, request, tmp_path, home):
    follow(name, tmp_path, shell(request.getfixturevalue(source)))
    assert list(home.iterdir()) == []


def test_every_tutorial_is_followed():
    followed = [name for names in FOLLOWED.values() for name in names]
    assert sorted(followed) == sorted(page.stem for page in TUTORIALS.glob("*.md"))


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
