"""Deliveries that are uploaded, through the API and the Add screen."""

import html
import io
import os
import re
import tarfile
import time
import zipfile

import openpyxl
import pytest
from PIL import Image
from sqlalchemy import select

from calliindex.services.context import open_context
from calliindex.services.intake import drafts
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.preview import preview
from calliindex.store import models
from tests.sources.packing import seven_zipped, tarred, zipped
from tests.support import drain, with_settings, write_files
from tests.web.test_api import client_of
from tests.web.test_pages import MARKUP, SEAL, sha, shown

A, B, C = SEAL[:3]
SHEET = "path,style,writer,shelf\na.png,楷書,顏真卿,R.1\nb,gothic,,\nlost.png,seal,,\n".encode()
FILES = {
    "labels.csv": SHEET,
    "a.png": A,
    "b.png": B,
    "隸書/c.png": C,
    "notes.txt": b"notes",
    "Thumbs.db": b"x",
}
UNCERTAIN = "path,writer\na.png,鲁迅\n".encode("gbk")


@pytest.fixture
def library():
    with open_context() as context:
        yield context


def send(context, files, path="/api/deliveries", sheet=None, **fields):
    pairs = files.items() if isinstance(files, dict) else files
    parts = [("file", pair) for pair in pairs] + ([("labels", sheet)] if sheet else [])
    return client_of(context).post(path, files=parts, data=fields)


def plan(context, files, **fields):
    response = send(context, files, dry_run=True, **fields)
    assert response.status_code == 200, response.text
    return {one["path"]: one for one in response.json()["files"]}


def labels(context, *columns):
    query = select(models.Image.sha256, *(getattr(models.Label, one) for one in columns))
    with context.database.read() as session:
        return {row[0]: row[1:] for row in session.execute(query.join(models.Label))}


def scratch(context):
    return list((context.settings.home / "uploads").iterdir())


def text(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("", FILES),
        ("篆書", {f"篆書/{path}": data for path, data in FILES.items()}),
        ("seal.zip", {"seal.zip": zipped({f"in/{path}": data for path, data in FILES.items()})}),
        ("x.7z", {"x.7z": seven_zipped(FILES)}),
        ("", {"x.tgz": tarred(FILES), "seal/d.png": SEAL[3]}),
    ],
    ids=["loose", "folder", "zip", "7z", "mixed"],
)
def test_a_dry_run_finds_what_the_command_does(library, tmp_path, name, files):
    def gist(file):
        keys = {"action", "reason"} if file["action"] == "fail" else file.keys() - {"location"}
        return {key: file[key] for key in keys}

    on_disk, _ = preview(library, [str(write_files(tmp_path, files) / name)], Options(writer="某"))
    response = send(library, files, writer="某", dry_run=True)
    sent = {one["path"]: gist(one) for one in response.json()["files"]}
    expected = {one.path: gist(vars(one)) for one in on_disk}
    if files is FILES:
        del expected["labels.csv"]  # It is the named sheet.
    assert sent == expected
    assert {"某", "顏真卿"} <= {one.get("writer") for one in sent.values()}
    assert [one["text"] for one in response.json()["problems"]] == [
        'row 4: no file is named "lost.png"'
    ]
    assert client_of(library).get("/api/sources").json() == {"sources": []}
    assert scratch(library) == []


def test_an_archive_is_added_and_a_corrected_sheet_takes_effect(context):
    client = client_of(context)
    first = send(context, {"scans.zip": zipped(FILES)}, work="碑帖")
    assert first.status_code == 202
    address = f"/api/sources/{first.json()['source_id']}/progress"
    assert client.get(address).json()["stage"] == "Describing files"
    drain(context)
    progress = client.get(address).json()
    assert (progress["stage"], progress["images"]) == (None, 2)
    assert progress["files"] == {"pending": 0, "running": 0, "done": 2, "skipped": 2, "failed": 2}
    assert {job["path"] for job in progress["failures"]} == {"b.png", "notes.txt"}
    assert labels(context, "style", "writer", "work") == {
        sha(A): ("standard", "顏真卿", "碑帖"),
        sha(C): ("clerical", None, "碑帖"),
    }

    mended = FILES | {"labels.csv": b"path,style,writer\na.png,cursive,\nb,seal,\n"}
    second = send(context, {"scans-2.zip": zipped(mended)})
    drain(context)
    assert second.json()["source"] == first.json()["source"]
    assert labels(context, "style", "writer") == {
        sha(A): ("cursive", None),
        sha(B): ("seal", None),
        sha(C): ("clerical", None),
    }
    progress = client.get(address).json()
    assert [job["path"] for job in progress["failures"]] == ["notes.txt"]
    assert 'changed from "standard" to "cursive"' in progress["notes"][0]["reason"]
    told = first.text + client.get("/api/jobs").text + client.get("/operations").text
    assert str(context.settings.home) not in told
    assert scratch(context) == []
    assert not (context.settings.home / "listings").exists()


def test_files_of_one_name_never_replace_each_other(library):
    sources = {send(library, {"scan.png": data}).json()["source"] for data in (A, B)}
    assert len(sources) == 2
    twins = [("image.png", A), ("image.png", B), ("image.png", A)]
    assert [one["action"] for one in plan(library, twins).values()] == ["take", "take"]
    with_row = plan(library, twins, sheet=("s.csv", b"path,style\nimage.png,seal\n"))
    assert ["fits several files" in one["reason"] for one in with_row.values()] == [True, True]


def test_nothing_that_is_sent_names_a_file_or_an_address(library, tmp_path):
    secret = write_files(tmp_path, {"secret.png": C, "labels.csv": SHEET}) / "secret.png"
    archive = {
        "link.png": (tarfile.SYMTYPE, str(secret)),
        "../up.png": B,
        "manifest.json": b'{"@context": "http://iiif.io/api/presentation/3/context.json"}',
        "bag/bagit.txt": b"BagIt-Version: 1.0\n",
        "bag/fetch.txt": f"{secret.as_uri()} - data/x.png\n".encode(),
        "bag/manifest-sha256.txt": f"{sha(C)}  data/x.png\n".encode(),
    }
    files = {f"../../..{tmp_path}/new.png": A, "x.tar": tarred(archive, "")}
    sheet = (str(tmp_path / "labels.csv"), f"path,style\n{secret},seal\n".encode())
    answer = send(library, files, sheet=sheet).json()
    assert [job["path"] for job in answer["jobs"] if job["state"] == "pending"] == [
        f"{tmp_path}/new.png".lstrip("/")
    ]
    assert answer["problems"] == [
        {"name": "labels.csv", "text": f'row 2: no file is named "{secret}"'}
    ]
    assert sorted(one.name for one in tmp_path.iterdir()) == ["labels.csv", "secret.png"]
    with library.database.read() as session:
        assert session.scalar(select(models.Source.options))["sheet"] is None


def test_the_servers_limits_hold_inside_archives(library):
    huge = io.BytesIO()
    Image.new("1", (6400, 6400)).save(huge, "PNG")
    members = {"huge.png": huge.getvalue(), "x/styles.txt": huge.getvalue(), "cut.png": A[:200]}
    small = with_settings(library, max_upload_mb=1)
    found = plan(small, {"x.zip": zipped(members | {"big.png": A + bytes(2**20), "a.png": A})})
    too_many_pixels = "the image is larger than 40 megapixels; reduce it, or use the command line"
    assert found["huge.png"]["reason"] == found["x/styles.txt"]["reason"] == too_many_pixels
    assert found["big.png"]["reason"] == "the file is larger than 1 MB; use the command line"
    assert "corrupt or truncated" in found["cut.png"]["reason"]
    assert found["a.png"]["action"] == "take"

    nine_mb = {f"{n}.png": bytes(2**20) for n in range(9)}
    bomb = send(small, {"bomb.zip": zipped(nine_mb | {"more.png": bytes(9 * 2**20)})})
    assert (bomb.status_code, bomb.json()["error"][:29]) == (422, "bomb.zip: the archive expands")
    together = plan(small, {"1.zip": zipped(nine_mb), "2.zip": zipped(nine_mb)})
    assert "the archive expands" in together["2.zip"]["reason"]
    assert scratch(library) == []


@pytest.mark.parametrize(
    ("files", "fields", "status", "cause"),
    [
        ({"labels.csv": SHEET}, {}, 400, "A sheet needs its files"),
        ({"a.png": A, "1.csv": SHEET, "2.xlsx": b""}, {}, 400, "both sheets"),
        ({"a.png": A, "s.csv": b""}, {}, 400, "s.csv: the sheet needs a header row"),
        ({"a.png": A, "s.csv": UNCERTAIN}, {}, 400, "its encoding is uncertain"),
        ({"x.zip": zipped({"a.png": A, "labels.csv": UNCERTAIN})}, {}, 422, "is uncertain"),
        ({"x.zip": zipped(FILES)[:-40]}, {}, 422, "x.zip: the archive is damaged"),
        ({"x.zip": zipped({})}, {}, 422, "holds no files"),
        ({"a.png": A}, {"style": "gothic"}, 400, "not a style"),
        ({"a.png": A, "s.csv": SHEET}, {"encoding": "runes"}, 400, "not a text encoding"),
        ({"a.png": A, "s.csv": SHEET}, {"column": "Hand=writer"}, 400, 'no column "Hand"'),
    ],
    ids=range(10),
)
def test_a_wrong_delivery_leaves_nothing(library, files, fields, status, cause):
    response = send(library, files, **fields)
    assert (response.status_code, cause in response.json()["error"]) == (status, True)
    assert client_of(library).get("/api/jobs").json() == {"jobs": []}
    assert scratch(library) == []


def test_a_workbook_of_any_name_labels_more_than_a_thousand_files(library):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["文件名", "Hand"])
    book.active.append(["1000", "王"])
    book.save(saved)
    files = {f"{n}.png": A for n in range(1001)} | {"目錄.xlsx": saved.getvalue()}
    found = plan(library, files, column="Hand=writer")
    assert (len(found), found["1000.png"]["writer"], found["9.png"]["writer"]) == (1001, "王", None)


def test_the_screen_offers_the_choices_that_a_sheet_needs(library):
    client = client_of(library)
    assert "The collection is empty" in client.get("/add").text
    sheet = "Plate,writer\na.png,鲁迅\n".encode("gbk")
    files = {f"{MARKUP}.zip": zipped({"a.png": A, "labels.csv": sheet, f"{MARKUP}.png": B})}
    checked = send(library, files, "/add", work=MARKUP)
    here = checked.url.path
    assert re.search(r'name="encoding" value="gb18030">鲁迅', checked.text)
    assert "--encoding" not in checked.text
    assert 'class="primary"' not in checked.text

    choices = {"encoding": "gb18030", "work": MARKUP}
    checked = client.post(here, data=choices)
    assert "choose it under Columns" in checked.text
    assert 'value="Plate=path"' in checked.text

    checked = client.post(here, data=choices | {"column": ["Plate=path", ""]})
    assert f"a.png To add writer 鲁迅 work {MARKUP}" in text(checked)
    assert MARKUP not in checked.text
    assert client.get("/api/sources").json() == {"sources": []}

    confirm = html.unescape(re.search(r'action="([^"]*/confirm[^"]*)"', checked.text)[1])
    added = client_of(library).post(confirm)  # Another server process would do as well.
    assert "Describing files… · 1 skipped · 2 to go" in text(added)
    assert (client.post(confirm).status_code, scratch(library)) == (404, [])
    drain(library)
    finished = client.get(added.url)
    assert "Finished · 2 added · 1 skipped" in text(finished)
    assert MARKUP not in finished.text
    assert sorted(shown(finished)) == sorted([sha(A), sha(B)])
    assert labels(library, "writer", "work")[sha(A)] == ("鲁迅", MARKUP)
    assert f'href="{added.url.path}"' in client.get("/add").text
    assert "The collection is empty" not in client.get("/add").text
    assert 'href="/by/source"' in client.get("/operations").text


def test_a_sheet_is_replaced_without_sending_the_files_again(library):
    client = client_of(library)
    checked = send(library, {"b.png": B}, "/add", sheet=("first.csv", SHEET))
    assert 'b.png Would fail: first.csv row 3: "gothic" is not a style' in text(checked)
    mended = {"labels": ("second.csv", b"path,style\nb.png,seal\n")}
    assert "b.png To add style seal" in text(client.post(checked.url.path, files=mended))
    client.post(f"{checked.url.path}/discard")
    assert scratch(library) == []
    assert [client.get(one).status_code for one in (checked.url, "/add/%2e%2e")] == [404, 404]


def test_abandoned_drafts_go_but_never_one_in_use(library, monkeypatch):
    settings = library.settings
    tokens = [send(library, {"a.png": A}, "/add").url.path.rpartition("/")[2] for _ in range(3)]
    abandoned, in_use, fresh = (settings.home / "uploads" / token for token in tokens)
    assert fresh.stat().st_mode & 0o777 == 0o700
    crashed = write_files(settings.home / "uploads" / ("0" * 32), {"arriving": A})
    with drafts.open_draft(settings, in_use.name):
        for folder in (abandoned, in_use, crashed):
            os.utime(folder, (0, time.time() - drafts.KEPT_SECONDS - 1))
        drafts.sweep(settings)
    assert set(scratch(library)) == {in_use, fresh}

    monkeypatch.setattr(drafts, "MOST_DRAFTS", 2)
    send(library, {"a.png": A}, "/add")
    assert [one.exists() for one in (in_use, fresh)] == [True, False]


def test_an_upload_is_withdrawn_alone(library, cli):
    client = client_of(library)
    first = send(library, {"a.png": A, "b.png": B}, writer="某").json()
    second = send(library, {"a.png": B}, style="seal").json()
    drain(library)
    address = f"/add/sources/{first['source_id']}"
    asked = text(client.get(f"{address}/withdraw"))
    assert ("deletes 1 image," in asked, "also holds 1 image." in asked) == (True, True)
    client.post(f"{address}/withdraw")
    assert labels(library, "style", "writer") == {sha(B): ("seal", None)}
    assert client.get(address).status_code == 404
    assert cli("source", "remove", second["source"], "--delete-images").code == 0
    assert labels(library, "style") == {}


def test_a_retry_asks_for_the_upload_again_and_opens_nothing(library, monkeypatch):
    (job,) = send(library, {"b.png": B}, sheet=("s.csv", SHEET)).json()["jobs"]
    monkeypatch.delattr("calliindex.services.intake.walk.open_source")
    response = client_of(library).post(f"/api/jobs/{job['id']}/retry")
    assert (response.status_code, "upload it again" in response.text) == (409, True)


@pytest.mark.parametrize(
    "ending",
    [
        b'</sheetData><mergeCells><mergeCell ref="A2:XFD9000"/></mergeCells>',
        b'<row r="2000"><c r="ZZ2000"><v>1</v></c></row></sheetData>',
    ],
    ids=["merged", "far"],
)
def test_a_small_workbook_that_spans_too_much_is_refused(library, ending):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["path"])
    book.save(saved)
    with zipfile.ZipFile(saved) as whole:
        parts = {one: whole.read(one).replace(b"</sheetData>", ending) for one in whole.namelist()}
    checked = send(library, {"x.zip": zipped({"a.png": A, "labels.xlsx": zipped(parts)})}, "/add")
    assert "spans more than 1,000,000 cells" in checked.text
