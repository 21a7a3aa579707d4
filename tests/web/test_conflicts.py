"""An edit made from an old view never overrides what somebody has said since."""

import re

from tests.support import page_of, write_files
from tests.web.test_api import client_of
from tests.web.test_pages import STANDARD, sha

PAGE, OTHER = page_of(STANDARD[:8]), page_of(STANDARD[4:8])
WHOLE = "意初水乙文丁日花文丁日花"


def test_only_what_would_override_an_unseen_change_is_refused(context, cli, tmp_path):
    cli("enqueue", write_files(tmp_path, {"page.png": PAGE}))
    client, image = client_of(context), sha(PAGE)
    view = client.get(f"/api/images/{image}/parts").json()
    one, two, three = (part["target"] for part in view["parts"][-3:])

    def status(path="", seen=view["seen"], **fields):
        return client.post(f"/api/annotations{path}", data=fields | {"seen": seen}).status_code

    assert status(target=one, text="甲") == 200
    assert status(target=one, text="乙") == 409
    assert status(target=one, style="seal") == status(target=two, text="乙") == 200
    assert status("/delete", target=one) == status("/split", target=one) == 409
    assert status("/merge", target=[three, one]) == status(target=one, box="1,1,9,9") == 409
    assert status(target=image, writer="顏") == 200
    assert status(target=three, writer="柳") == status(target=image, writer="柳") == 409
    assert status("/transcribe", target=image, text="意初水乙文丁日花") == 200
    assert status("/transcribe", target=image, text="意初水乙文丁") == 409

    now = client.get(f"/api/images/{image}/parts").json()
    assert [(part["text"], part["writer"]) for part in now["parts"][-3:]] == [
        (text, "顏") for text in "甲乙花"
    ]
    assert [part["box"] for part in now["parts"]] == [part["box"] for part in view["parts"]]
    assert status(seen=now["seen"], target=one, text="乙") == 200


def test_a_works_text_an_undo_and_a_review_leave_later_words_alone(context, cli, tmp_path):
    files = {"1.png": PAGE, "2.png": OTHER, "labels.csv": "path,work\n1.png,W\n2.png,W\n"}
    cli("enqueue", write_files(tmp_path, files))
    client, image = client_of(context), sha(PAGE)

    def post(path, **fields):
        return client.post(f"/api/annotations{path}", data=fields)

    def latest():
        return re.search(r'data-latest="(\d+)"', client.get(f"/images/{image}").text)[1]

    def parts(of=image):
        return client.get(f"/api/images/{of}/parts").json()["parts"]

    shown = latest()
    post("/transcribe", target=sha(OTHER), text="文丁曰花")
    refused = post("/transcribe", work="W", text=WHOLE, seen=shown)
    assert (refused.status_code, "transcribed 2.png" in refused.text) == (409, True)
    assert (parts()[-1]["text"], parts(sha(OTHER))[-2]["text"]) == (None, "曰")
    shown = latest()
    post("", target=sha(OTHER), writer="顏")
    assert post("/transcribe", work="W", text=WHOLE, seen=shown).status_code == 200
    assert (parts()[-1]["text"], parts(sha(OTHER))[-2]["text"]) == ("花", "日")

    split = post("/split", target=parts()[-1]["target"]).json()
    theirs = post("", target=split["targets"][1], style="seal").json()
    review = {"character": split["targets"][1].partition(":")[2], "style": "cursive"}
    assert client.post(f"/images/{image}/style", data=review | {"latest": shown}).status_code == 409
    assert client.post(f"/api/history/{split['change']}/undo").status_code == 409
    assert client.post(f"/history/{split['change']}/undo").status_code == 409
    assert [one["target"] for one in parts() if one["style"] == "seal"] == split["targets"][1:]
    for one in (theirs, split):
        assert client.post(f"/api/history/{one['change']}/undo").status_code == 204
    assert split["targets"][1] not in [one["target"] for one in parts()]

    post("", target=sha(OTHER), style="seal")
    assert re.search(r"one by one:.*seal</span>&nbsp;4", client.get("/work?title=W").text)
