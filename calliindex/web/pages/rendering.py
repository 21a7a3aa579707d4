"""Templates, and the helpers that they share."""

import base64
import functools
import hashlib
import re
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from calliindex.imaging.decode import Pixels
from calliindex.imaging.preview import to_jpeg
from calliindex.interchange import iiif_image
from calliindex.interchange.iiif_presentation import page_path
from calliindex.services.pipeline.models import DECODER_VERSION
from calliindex.vocabulary import STYLES, style_colour
from calliindex.web.iiif_origins import PREFIX

STATIC = Path(__file__).parent / "static"

_HEADINGS = {404: "Not found", 413: "Too large", 503: "Not available just now"}
_CHINESE_NAMES = dict(zip(STYLES, ("篆書", "隸書", "楷書", "行書", "草書"), strict=True))


def link(path: str, **query: object) -> str:
    """An address on this server, without its empty parameters. A list repeats its name."""
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def is_web_address(text: object) -> bool:
    return isinstance(text, str) and re.fullmatch(r"(?i)https?://[^\s/\\]\S*", text) is not None


def embedded(picture: Pixels | bytes) -> str:
    """Pixels or a JPEG as part of the page, for pictures that are not stored."""
    jpeg = picture if isinstance(picture, bytes) else to_jpeg(picture)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()


def percent(share: float) -> str:
    """Never rounds an estimate up to a certainty."""
    return ">99%" if share > 0.99 else f"{share:.0%}"


def odds(ratio: float) -> str:
    """To two figures, which is more than any such ratio is good for."""
    rounded = f"{float(f'{max(ratio, 1 / ratio):.2g}'):,g}"
    return rounded if ratio >= 1 or rounded == "1" else f"1 to {rounded}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def last_part(root: str) -> str:
    return root if is_web_address(root) else root.rstrip("/").rpartition("/")[2] or root


@functools.cache
def static_files() -> dict[str, Path]:
    return {
        one.relative_to(STATIC).as_posix(): one
        for one in sorted(STATIC.rglob("*.*"))
        if one.is_file()
    }


@functools.cache
def _static_version() -> str:
    """One hash of all the files, so that they can be cached for good and import each other."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, static_files().values()))).hexdigest()[:10]


def static(name: str) -> str:
    return f"/static/{_static_version()}/{name}"


def tiles(sha256: str, page: int, width: int, height: int) -> dict[str, object]:
    """A page's `info.json`, with an address on this server whatever it is published under."""
    return iiif_image.information(f"{PREFIX}/{page_path(sha256, page)}", (width, height))


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    link=link,
    tiles=tiles,
    static=static,
    chinese_names=_CHINESE_NAMES,
    decoder_version=DECODER_VERSION,
)
_templates.filters.update(
    colour=style_colour,
    counted=counted,
    embedded=embedded,
    last_part=last_part,
    odds=odds,
    percent=percent,
    thousands="{:,}".format,
)
_templates.tests.update(web_address=is_web_address)


def render(template: str, status: int = 200, **values: object) -> Response:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)


def report_file(report: object) -> str:
    """A writer report that needs no server: its pictures and its style are in it."""
    style = "".join((STATIC / name).read_text("utf-8") for name in ("catalogue.css", "ask.css"))
    template = _templates.get_template("report_file.html")
    return template.render(report=report, style=style, is_linked=False)


def see_other(path: str, **query: object) -> Response:
    return RedirectResponse(link(path, **query), HTTPStatus.SEE_OTHER)


def error_page(request: Request, status: int, message: str) -> Response:
    return render(
        "error", status, heading=_HEADINGS.get(status, "That did not work"), message=message
    )
