import pytest
from PIL import Image

from calliindex.errors import BadInputError
from tests.sources.iiif.server import SCAN, canvas, manifest, png, same, scan

TILES = [{"width": 64, "scaleFactors": [1, 2]}]
HALF = SCAN.resize((50, 35))
SIZES = [{"width": 10, "height": 7}, {"width": 50, "height": 35}]


def read(url, **settings):
    with scan(url, **settings) as (entry,):
        return entry.read()


def painted(server, body):
    return server.put("/m", manifest(canvas("c", body)))


@pytest.mark.parametrize(
    ("info", "path", "image"),
    [
        ({"version": 1}, "full/0/native", SCAN),
        ({"version": 2}, "full/0/default", SCAN),
        ({"version": 3}, "max/0/default", SCAN),
        ({"version": 3, "level": 1, "maxWidth": 50}, "max/0/default", HALF),
        ({"profile": ["level1", {"maxArea": 1750}]}, "50,/0/default", HALF),
        ({"profile": ["level2", {"maxWidth": 90, "maxHeight": 35}]}, "50,/0/default", HALF),
        ({"sizes": SIZES}, "50,/0/default", HALF),
        ({"version": 3, "sizes": SIZES}, "50,35/0/default", HALF),
    ],
)
def test_the_largest_allowed_size_is_fetched_untouched(server, info, path, image):
    server.put(f"/s/full/{path}.jpg", png(image))
    assert read(server.info(**info)) == png(image)


@pytest.mark.parametrize(
    ("info", "spelling"),
    [
        ({"tiles": TILES, "sizes": SIZES}, {}),
        ({"tiles": TILES}, {"size": "full"}),
        ({"version": 3, "tiles": TILES}, {"size": "{w},{h}"}),
        ({"version": 3, "level": 1, "maxWidth": 64, "tiles": TILES}, {"size": "{w},{h}"}),
        ({"version": 1, "tile_width": 64}, {"quality": "native"}),
    ],
)
def test_tiles_are_stitched(server, info, spelling):
    server.tiles(**spelling)
    server.put("/s/full/50,/0/default.jpg", png(HALF))
    assert same(read(server.info(**info)))


def test_a_thumbnail_leads_to_tiles_or_fails(server):
    server.put("/s/full/full/0/default.jpg", png(HALF))
    server.put("/s/full/50,/0/default.jpg", png(HALF))
    with pytest.raises(BadInputError, match="thumbnail of 50 x 35 for an image of 100 x 70"):
        read(server.info(sizes=SIZES))
    server.tiles()
    assert same(read(server.info(tiles=TILES)))


def test_a_missing_tile_is_not_hidden_by_a_small_copy(server):
    server.tiles()
    del server.routes["/s/64,64,36,6/36,/0/default.jpg"]
    server.put("/s/full/50,/0/default.jpg", png(HALF))
    with pytest.raises(BadInputError, match="HTTP 404"):
        read(server.info(tiles=TILES, sizes=SIZES))


def test_a_thumbnail_is_noticed_without_a_service(server):
    with pytest.raises(BadInputError, match="thumbnail"):
        read(painted(server, {"id": server.put("/i", png()), "width": 1000, "height": 700}))


def test_too_many_pixels_are_refused_before_they_are_fetched(server):
    with pytest.raises(BadInputError, match="CALLIINDEX_MAX_MEGAPIXELS"):
        read(server.info(width=10**6, height=10**6, tiles=TILES))
    assert server.asked == ["/s/info.json"]


def test_a_service_is_preferred_and_the_plain_image_stands_in_for_a_lost_one(server):
    url = painted(server, {"id": server.put("/i", png(HALF)), "service": {"id": server.url + "/s"}})
    assert same(read(url), HALF)
    server.info()
    server.put("/s/full/full/0/default.jpg", png())
    assert same(read(url))


@pytest.mark.parametrize(
    ("selector", "image"),
    [
        ({"region": "10,20,30,40"}, SCAN.crop((10, 20, 40, 60))),
        ({"value": "xywh=percent:50,0,50,100"}, SCAN.crop((50, 0, 100, 70))),
        ({"rotation": "90"}, SCAN.transpose(Image.Transpose.ROTATE_270)),
    ],
)
def test_selectors(server, selector, image):
    source = {"id": server.put("/i", png())}
    body = {"type": "SpecificResource", "source": source, "selector": selector}
    assert same(read(painted(server, body)), image)


def test_a_region_in_the_images_url(server):
    server.info()
    server.put("/s/full/full/0/default.jpg", png())
    service = server.url + "/s"
    body = {"@id": service + "/0,0,50,70/full/0/default.jpg", "service": {"@id": service}}
    assert same(read(painted(server, body)), SCAN.crop((0, 0, 50, 70)))
