"""The JSON API, on the real services. The tests run the jobs, so that none races them."""

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select

from calliindex.cli.demo import SAMPLE
from calliindex.services.context import open_context
from calliindex.services.intake.delivery import Options
from calliindex.services.intake.uploads import Upload, take_uploads
from calliindex.store.models import Label
from calliindex.web.app import create_app
from tests.cli.test_writers import TEXT, enrolled  # noqa: F401
from tests.support import drain, sample_images, styled_folder

SEAL, OTHER_SEAL = sample_images("seal")[:2]


def client_of(context):
    return TestClient(create_app(context), base_url="http://localhost")


def post(client, path, *images, name="scan.png", **fields):
    return client.post(path, files=[("file", (name, image)) for image in images], data=fields)


@pytest.fixture
def client(context):
    return client_of(context)


@pytest.fixture
def embedded():
    with open_context() as context:
        yield client_of(context)


def test_uploads_become_labelled_images_once(client, context, cli):
    labels = {"style": "篆書", "writer": "李", "character": "意", "work": "<b>碑</b>"}
    response = post(client, "/api/uploads", SEAL, OTHER_SEAL, SEAL, **labels)
    assert response.status_code == 202
    jobs = response.json()["jobs"]
    assert [(job["state"], job["path"]) for job in jobs] == [("pending", "scan.png")] * 2
    drain(context)

    done = [client.get(f"/api/jobs/{job['id']}").json() for job in jobs]
    assert [job["state"] for job in done] == ["done"] * 2
    assert post(client, "/api/uploads", SEAL, OTHER_SEAL, **labels).json()["jobs"] == done
    with context.database.read() as session:
        rows = session.scalars(select(Label))
        stored = [{key: getattr(row, key) for key in labels} for row in rows]
    assert stored == [labels | {"style": "seal"}] * 2
    assert client.get("/api/status").json() == cli("status", "--json").record
    assert client.get("/api/jobs", params={"limit": 1}).json()["jobs"] == done[:1]
    assert client.get("/api/jobs", params={"after": done[0]["id"]}).json()["jobs"] == done[1:]
    assert client.get("/api/jobs?state=failed").json()["jobs"] == []


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("../../seal/x.png", "x.png"),
        ("labels.csv", "labels.csv"),
        ("..", "unnamed"),
        ("<script>書.png", "<script>書.png"),
        ("a" * 3000 + ".png", "a" * 196 + ".png"),
    ],
    ids=range(5),
)
def test_a_file_name_is_only_text(embedded, name, shown):
    (job,) = post(embedded, "/api/uploads", SEAL, name=name).json()["jobs"]
    assert (job["path"], job["state"]) == (shown, "pending")


def test_one_bad_file_stops_the_whole_upload(embedded):
    response = post(embedded, "/api/uploads", SEAL, SEAL[:200])
    assert response.status_code == 422
    assert response.json()["error"].startswith("scan.png: the image is corrupt or truncated")
    assert embedded.get("/api/jobs").json() == {"jobs": []}


def test_retrying_an_upload_opens_no_source(client, context, monkeypatch):
    def crash(*_):
        raise RuntimeError("a passing fault")

    (job,) = post(client, "/api/uploads", SEAL).json()["jobs"]
    address = f"/api/jobs/{job['id']}"
    assert client.post(f"{address}/retry").status_code == 409
    with monkeypatch.context() as patch:
        patch.setattr("calliindex.services.pipeline.ingest.describe_new", crash)
        drain(context)
    assert "a passing fault" in client.get(address).json()["reason"]

    monkeypatch.setattr("calliindex.services.intake.walk.open_source", crash)
    assert client.post(f"{address}/retry").json()["state"] == "pending"
    drain(context)
    assert client.get(address).json()["state"] == "done"


def test_style_and_similar_answer_as_the_command_does(embedded, cli, tmp_path):
    cli("enqueue", styled_folder(tmp_path / "scans"))
    before = embedded.get("/api/status").json()
    file = SAMPLE / "unseen/seal-1.png"
    for method in ("auto", "sift"):
        answer = post(embedded, "/api/query/style", file.read_bytes(), method=method).json()
        printed = cli("query", "style", file, "--method", method, "--json").record
        assert answer == printed | {"path": "scan.png"}
        assert answer["style"] == "seal"
    hits = post(embedded, "/api/query/similar", file.read_bytes(), top=2, style="seal").json()
    printed = cli("query", "similar", file, "--top=2", "--style=seal", "--json").records
    assert [hit | {"query": str(file)} for hit in hits["hits"]] == printed
    assert len(hits["hits"]) == 2
    assert embedded.get("/api/status").json() == before


def test_writer_answers_as_the_command_does(embedded, cli, enrolled):  # noqa: F811
    images = [file.read_bytes() for file in sorted((enrolled / "007").iterdir())]
    answer = post(embedded, "/api/query/writer", *images, characters=TEXT).json()
    assert answer == cli("query", "writer", enrolled / "007", "--characters", TEXT, "--json").record
    assert answer["writer"] == "007"
    assert post(embedded, "/api/query/writer", *images, characters="一二").status_code == 400


@pytest.mark.parametrize(
    ("path", "fields", "status", "cause"),
    [
        ("uploads", {"style": "gothic"}, 400, "gothic"),
        ("uploads", {"writer": "a\0b"}, 400, "valid text"),
        ("uploads", {"character": "a\0b"}, 400, "valid text"),
        ("uploads", {"work": "w" * 501}, 400, "valid text"),
        ("query/style", {"method": "guess"}, 422, "method"),
        ("query/style", {"method": "sift"}, 409, "library is empty"),
        ("query/similar", {"top": 10**30}, 422, "top"),
        ("query/similar", {"style": "a\0b"}, 400, "style"),
        ("query/similar", {"writer": "nobody"}, 400, "no writer"),
        ("query/writer", {}, 409, "No writer is enrolled"),
    ],
)
def test_a_wrong_call_gets_its_cause(embedded, path, fields, status, cause):
    response = post(embedded, f"/api/{path}", SEAL, **fields)
    assert response.status_code == status
    assert cause in response.json()["error"]


def test_a_missing_job_is_told_from_a_malformed_id(client):
    assert client.get("/api/jobs/7").status_code == 404
    assert client.get(f"/api/jobs/{10**30}").status_code == 422


def test_the_schema_types_every_answer(embedded):
    paths = embedded.get("/openapi.json").json()["paths"]
    answers = [
        response["content"]["application/json"]["schema"]
        for path, methods in paths.items()
        for operation in methods.values()
        for status, response in operation["responses"].items()
        if path.startswith("/api/") and status != "204"
        if response["content"].keys() != {"application/zip"}
    ]
    assert {"/api/uploads", "/api/query/style", "/api/query/writer"} <= paths.keys()
    assert all("$ref" in schema for schema in answers)
    assert embedded.get("/docs").status_code == 404


def test_health_and_metrics(embedded):
    post(embedded, "/api/uploads", SEAL)
    assert embedded.get("/health").json() == {"status": "healthy"}
    assert 'calliindex_jobs{kind="ingest",state="pending"} 1.0' in embedded.get("/metrics").text


def test_a_database_that_is_down_gives_503(monkeypatch, postgres_server, postgres_url):
    monkeypatch.setenv("CALLIINDEX_DATABASE_URL", postgres_url)
    with open_context() as context:
        client = client_of(context)
        postgres_server.stop()
        assert client.get("/health").status_code == client.get("/api/status").status_code == 503
        assert "calliindex_database_up 0.0" in client.get("/metrics").text


def test_a_retry_that_queues_nothing_says_so(context):
    take_uploads(context, [Upload("cut.png", SEAL[:200])], Options())
    drain(context)
    client = client_of(context)
    (job,) = client.get("/api/jobs", params={"state": "failed"}).json()["jobs"]
    for response in client.post(f"/api/jobs/{job['id']}/retry"), client.post("/operations/retry"):
        assert (response.status_code, "upload it again" in response.text) == (409, True)
