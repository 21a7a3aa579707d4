"""Collections, manifests and annotations of the IIIF Presentation API 3."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from calliindex.containers import Box, box_text
from calliindex.interchange import iiif_image
from calliindex.interchange.iiif_description import Description, entry, wording
from calliindex.vocabulary import UNREAD

Document = dict[str, Any]

CONTEXT = "http://iiif.io/api/presentation/3/context.json"
COLLECTION = "collection.json"
MOTIVATION = "supplementing"


class Glyph(NamedTuple):
    id: int
    page: str
    """Its `Canvas.path`."""
    box: Box
    role: str
    region: int | None
    text: str | None
    reading: str | None
    confidence: float | None

    @property
    def written(self) -> str:
        return self.text or self.reading or UNREAD


@dataclass(frozen=True)
class Canvas:
    page_id: int
    path: str
    """Paths are below the base URL, and the same on the server and in an exported folder."""
    label: str
    size: iiif_image.Size
    fields: Mapping[str, str]
    characters: int


@dataclass(frozen=True)
class Manifest:
    path: str
    label: str
    canvases: list[Canvas]
    is_right_to_left: bool


def page_path(sha256: str, number: int) -> str:
    return f"pages/{sha256}-{number}"


def needs_tiles(canvas: Canvas) -> bool:
    return iiif_image.largest_size(canvas.size) != canvas.size


@dataclass(frozen=True)
class Publisher:
    base: str
    """With no slash at its end."""
    is_static: bool = False
    """Files cannot search, and have an image service only for what is too large to give whole."""

    def url(self, *parts: str) -> str:
        return "/".join([self.base, *parts])

    def collection(self, manifests: Iterable[tuple[str, str]]) -> Document:
        """From each manifest's path and label."""
        return {
            "@context": CONTEXT,
            "id": self.url(COLLECTION),
            "type": "Collection",
            "label": wording("calliindex"),
            "items": [self._reference(*one) for one in manifests],
        }

    def manifest(self, manifest: Manifest, glyphs: Iterable[Glyph] = ()) -> Document:
        """Any `glyphs` are embedded. Without them a viewer fetches each page's."""
        descriptions = [Description.of(canvas.fields) for canvas in manifest.canvases]
        whole = Description.shared_by(descriptions)
        by_page: dict[str, list[Glyph]] = {}
        for glyph in glyphs:
            by_page.setdefault(glyph.page, []).append(glyph)
        search = {"id": self.url(manifest.path, "search"), "type": "SearchService2"}
        older = {
            "@id": self.url(manifest.path, "search-1"),
            "@type": "SearchService1",
            "profile": "http://iiif.io/api/search/1/search",
        }
        return {
            "@context": CONTEXT,
            **self._reference(manifest.path, manifest.label),
            **whole.properties(),
            "viewingDirection": "right-to-left" if manifest.is_right_to_left else "left-to-right",
            "partOf": [{"id": self.url(COLLECTION), "type": "Collection"}],
            **({} if self.is_static else {"service": [search, older]}),
            "items": [
                self._canvas(canvas, own.beyond(whole), by_page.get(canvas.path))
                for canvas, own in zip(manifest.canvases, descriptions, strict=True)
            ],
        }

    def text(self, page: str, glyphs: Sequence[Glyph]) -> Document:
        return {"@context": CONTEXT, **self._text(page, glyphs)}

    def annotation_id(self, glyph: Glyph) -> str:
        return self.url(glyph.page, "characters", str(glyph.id))

    def annotation(self, glyph: Glyph) -> Document:
        provenance: Document = {"label": {"en": ["unread"]}}
        if glyph.text:
            provenance = {"label": {"en": ["transcribed"]}, "creator": {"type": "Person"}}
        elif glyph.reading:
            provenance = {
                "label": {"en": ["model-labelled"]},
                "creator": {"type": "Software", "name": "calliindex"},
                "metadata": [entry("Confidence", str(glyph.confidence))],
            }
        return {
            "id": self.annotation_id(glyph),
            "type": "Annotation",
            "motivation": MOTIVATION,
            **provenance,
            "body": {"type": "TextualBody", "value": glyph.written, "format": "text/plain"},
            "target": f"{self.url(glyph.page, 'canvas')}#xywh={box_text(glyph.box)}",
        }

    def _reference(self, path: str, label: str) -> Document:
        return {"id": self.url(path, "manifest.json"), "type": "Manifest", "label": wording(label)}

    def _text(self, page: str, glyphs: Sequence[Glyph] | None) -> Document:
        items = {} if glyphs is None else {"items": list(map(self.annotation, glyphs))}
        return {"id": self.url(page, "text.json"), "type": "AnnotationPage", **items}

    def _canvas(
        self, canvas: Canvas, description: Description, glyphs: Sequence[Glyph] | None
    ) -> Document:
        painting = {
            "id": self.url(canvas.path, "painting"),
            "type": "Annotation",
            "motivation": "painting",
            "body": self._image(canvas),
            "target": self.url(canvas.path, "canvas"),
        }
        page = {"id": self.url(canvas.path, "paintings"), "type": "AnnotationPage"}
        return {
            "id": painting["target"],
            "type": "Canvas",
            "label": wording(canvas.label),
            "width": canvas.size[0],
            "height": canvas.size[1],
            **description.properties(),
            "items": [{**page, "items": [painting]}],
            **({"annotations": [self._text(canvas.path, glyphs)]} if canvas.characters else {}),
        }

    def _image(self, canvas: Canvas) -> Document:
        width, height = iiif_image.largest_size(canvas.size)
        service = iiif_image.service(self.url(canvas.path), self.is_static)
        return {
            "id": self.url(canvas.path, iiif_image.WHOLE),
            "type": "Image",
            "format": "image/jpeg",
            "width": width,
            "height": height,
            **({"service": [service]} if needs_tiles(canvas) or not self.is_static else {}),
        }
