"""Make docs/screenshot.png: a page of the sample in the catalogue's viewer.

Usage: python ops/screenshot.py [PAGE]    It needs the test extra, and chromium on the PATH.
"""

import hashlib
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from calliindex.cli.demo import SAMPLE

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "screenshot.png"
WINDOW = {"width": 1280, "height": 800}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def catalogue():
    command = [sys.executable, "-m", "calliindex", "demo", "--serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr:
                print(line, end="", file=sys.stderr)
                if url := re.search(r"^Serving on (\S+)", line):
                    break
            else:
                sys.exit("The catalogue did not start.")
            yield url[1]
        finally:
            server.terminate()


def main(name="scroll.jpg"):
    image = hashlib.sha256((SAMPLE / "collection" / name).read_bytes()).hexdigest()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on the PATH.")
    with catalogue() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport=WINDOW, reduced_motion="reduce")
        page.goto(f"{url}images/{image}")
        page.wait_for_selector(".viewer.open")
        page.wait_for_load_state("networkidle")
        page.screenshot(path=PICTURE)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main(*sys.argv[1:])
