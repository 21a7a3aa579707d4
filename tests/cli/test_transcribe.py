import io

from PIL import Image

from tests.cli.test_annotate import PAGE, SEAL, STANDARD, TEXT, column, edit
from tests.support import page_of, write_files
from tests.web.test_api import client_of
from tests.web.test_pages import sha

SECOND = page_of(STANDARD[8:16])


def texts(cli, image="p.png"):
    return "".join(one or "_" for one in column(cli, "text", image))


def listed(record):
    keys = ("kind", "page", "position", "typed", "read")
    return [tuple(one[key] for key in keys) for one in record["disagreements"]]


def test_a_faulty_text_is_aligned_reported_and_enrolled(cli, context, tmp_path):
    sheet = "path,writer,character\np.png,Su,意初乙文丁日春花"
    result = cli("enqueue", write_files(tmp_path, {"p.png": PAGE, "labels.csv": sheet}))
    assert 'on page 1, text and page disagree: at character 3, "水" is not in' in result.err
    assert result.code == 0
    assert texts(cli) == "意初_乙文丁日花"
    assert cli("writer", "list", "--json").record["characters"] == 7

    changed = edit(cli, "transcribe", "p.png", "--text", "意初，永乙文丁日花。")
    assert (changed["placed"], listed(changed)) == (8, [("changed", 1, 3, "永", "水")])
    assert texts(cli) == "意初永乙文丁日花"
    cli("label", "undo", changed["change"])
    assert texts(cli) == "意初_乙文丁日花"

    wrong = cli("annotate", "set", "p.png", "--text", "天地玄黃宇宙洪荒")
    assert ("is not what is written there" in wrong.err, texts(cli)) == (True, "_" * 8)

    region = cli("annotate", "add", "p.png", "0,0,175,620", "--region").out.split()[-1]
    shown = cli("annotate", "transcribe", region, "--text", "文丁日花寒").out
    assert ('"寒" has no box' in shown, texts(cli)) == (True, "____文丁日花")

    post = client_of(context).post
    form, files = (
        {"target": sha(PAGE)},
        {"file": ("t.txt", TEXT.replace("花", "華").encode("utf-16"))},
    )
    (answer,) = post("/api/annotations/transcribe", data=form, files=files).json()["images"]
    assert ("overruled", 1, 8, "華") in [one[:4] for one in listed(answer)]
    assert texts(cli) == TEXT
    assert post("/api/annotations/transcribe", data=form).status_code == 400


def test_one_text_runs_across_a_book(cli, tmp_path):
    book, pages = io.BytesIO(), [Image.open(io.BytesIO(one)) for one in (PAGE, SECOND)]
    pages[0].save(book, "TIFF", save_all=True, append_images=pages[1:])
    sheet = f"path,character\nb.tif,{TEXT}寒福祥地球雪慧"
    result = cli("enqueue", write_files(tmp_path, {"b.tif": book.getvalue(), "labels.csv": sheet}))
    assert "on page 2, text and page disagree: at character 2" in result.err
    assert texts(cli, "b.tif") == TEXT + "寒_福祥地球雪慧"
    edit(cli, "delete", column(cli, "target", "b.tif")[2])
    assert texts(cli, "b.tif") == "意初乙文丁日花寒_福祥地球雪慧"


def test_each_image_of_a_work_gets_its_stretch(cli, tmp_path):
    files = {"1.png": PAGE, "2.png": page_of(SEAL[:4]), "10.png": SECOND}
    sheet = "path,work\n" + "".join(f"{name},Album\n" for name in files)
    cli("enqueue", write_files(tmp_path / "in", {**files, "labels.csv": sheet}))
    file = tmp_path / "text.txt"
    command = ("annotate", "transcribe", "--work", "Album", "--json")
    assert "nothing was changed" in cli(*command, "--text", "春夏秋冬").err
    for options in [(), ("--text", "。"), ("--file", tmp_path / "lost.txt")]:
        assert cli(*command, *options).code != 0
    assert cli("label", "history", "--json").records == []

    file.write_text(f"{TEXT}。\r\n天玄黃宇，寒二福地球雪慧", encoding="utf-8-sig")
    records = cli(*command, "--file", file).records
    assert [listed(one) for one in records] == [[], [], [("extra", 1, 4, "", "祥")]]
    assert [texts(cli, name) for name in files] == [TEXT, "天玄黃宇", "寒二福_地球雪慧"]
    history = cli("label", "history", "--json").records
    assert [one["new"] for one in history] == ["寒二福地球雪慧", "天玄黃宇，", f"{TEXT}。"]
