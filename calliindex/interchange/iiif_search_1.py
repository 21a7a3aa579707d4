"""A search's answer in the words of Content Search 1, the only version that Mirador asks for."""

from calliindex.interchange.iiif_presentation import Document

_CONTEXTS = [
    "http://iiif.io/api/presentation/2/context.json",
    "http://iiif.io/api/search/1/context.json",
]


def from_version_2(answer: Document) -> Document:
    whole = answer.get("partOf")
    layer = {name: whole[name]["id"] for name in ("first", "last")} if whole else {}
    layer |= {"ignored": answer["ignored"]} if "ignored" in answer else {}
    return {
        "@context": _CONTEXTS,
        "@id": answer["id"],
        "@type": "sc:AnnotationList",
        "within": {"@type": "sc:Layer", "total": whole["total"] if whole else len(answer["items"])}
        | layer,
        **{name: answer[name]["id"] for name in ("prev", "next") if name in answer},
        "startIndex": answer.get("startIndex", 0),
        "resources": list(map(_annotation, answer["items"])),
        "hits": list(map(_hit, answer["annotations"][0]["items"])),
    }


def _annotation(one: Document) -> Document:
    return {
        "@id": one["id"],
        "@type": "oa:Annotation",
        "motivation": "sc:painting",
        "label": one["label"]["en"][0],
        "resource": {"@type": "cnt:ContentAsText", "chars": one["body"]["value"]},
        "on": one["target"],
    }


def _hit(one: Document) -> Document:
    targets = one["target"] if isinstance(one["target"], list) else [one["target"]]
    quotes = [target["selector"][0] for target in targets]
    return {
        "@type": "search:Hit",
        "annotations": [target["source"] for target in targets],
        "match": "".join(quote["exact"] for quote in quotes),
        "before": quotes[0]["prefix"],
        "after": quotes[-1]["suffix"],
    }
