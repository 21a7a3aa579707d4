"""An edit made from an old view never overrides what somebody has said since."""

from tests.support import page_of, write_files
from tests.web.test_api import client_of
from tests.web.test_pages import STANDARD, sha

PAGE = page_of(STANDARD[:8])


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
