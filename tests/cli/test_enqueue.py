import os
import shutil
import zipfile

import pytest
from PIL import Image
from sqlalchemy import func, select

from calliindex.store.models import OriginalChunk
from tests.support import page_of, sample_images, styled_folder, write_files

pytestmark = pytest.mark.usefixtures("each_database")
SEAL, OTHER_SEAL, THIRD_SEAL = sample_images("seal")[:3]


def styles(cli):
    return {row["path"]: row["style"] for row in cli("label", "list", "--json").records}


def reasons(cli, state):
    return {job["path"]: job["reason"] for job in cli("jobs", "--state", state, "--json").records}


def test_labels_come_from_the_sheet_then_the_option_then_the_folder(cli, tmp_path):
    files = {
        "楷书/a.png": SEAL,
        "楷书/b.png": OTHER_SEAL,
        "labels.csv": "path,style\n楷书/a.png,seal",
    }
    write_files(tmp_path, files)
    assert cli("enqueue", tmp_path).code == 0
    assert styles(cli) == {"楷书/a.png": "seal", "楷书/b.png": "standard"}
    assert cli("enqueue", tmp_path, "--style", "Running").code == 0
    assert styles(cli) == {"楷书/a.png": "seal", "楷书/b.png": "semi-cursive"}


def test_enqueueing_twice_changes_nothing(cli, tmp_path):
    folder = write_files(styled_folder(tmp_path / "scans"), {"bad.png": b"x", "Thumbs.db": b"x"})
    archive = shutil.make_archive(tmp_path / "scans", "zip", folder)
    first = cli("enqueue", archive, "--json").records[-1]
    assert first == {
        "done": 6,
        "skipped": 1,
        "failed": 1,
        "queued": 0,
        "unchanged": 0,
        "waiting": 0,
    }
    before = cli("status", "--json").record, cli("jobs", "--json").records
    assert cli("enqueue", archive, "--json").records[-1]["unchanged"] == 7
    assert (cli("status", "--json").record, cli("jobs", "--json").records) == before


def test_a_copy_is_one_image_with_two_locations(cli, tmp_path):
    cli("enqueue", write_files(tmp_path, {"a.png": SEAL, "seal/b.png": SEAL}))
    status = cli("status", "--json").record
    assert (status["images"], status["labels"]) == (1, {"seal": 1})
    assert list(reasons(cli, "skipped").values()) == ["the image is already in the library"]


def test_copies_with_different_styles_are_reported_every_time(cli, tmp_path):
    write_files(tmp_path, {"cursive/a.png": SEAL, "seal/b.png": SEAL})
    for command in [("enqueue", tmp_path), ("jobs", "retry"), ("enqueue", tmp_path)]:
        result = cli(*command)
        assert result.code == 1
        assert 'the same image as cursive/a.png, whose style is "cursive"' in result.err
        assert cli("status", "--json").record["labels"] == {"cursive": 1}


def test_each_bad_file_fails_alone_and_leaves_nothing(cli, context, tmp_path):
    files = {"good.png": SEAL, "empty.png": b"", "cut.png": OTHER_SEAL[:200], "notes.txt": "Hello"}
    result = cli("enqueue", write_files(tmp_path, files), tmp_path / "absent.zip")
    assert result.code == 1
    assert "absent.zip: no such file or folder" in result.err
    assert "empty.png: the file is empty" in result.err
    failed = reasons(cli, "failed")
    assert "truncated" in failed["cut.png"]
    assert "not an image" in failed["notes.txt"]
    assert cli("status", "--json").record["images"] == 1
    with context.database.read() as session:
        assert session.scalar(select(func.count()).select_from(OriginalChunk)) == 1


def test_retry_reads_the_mended_file_and_sheet(cli, tmp_path):
    sheet = "path,style\na.png,seal\nb.png,seel\n"
    write_files(tmp_path, {"a.png": SEAL[:100], "b.png": OTHER_SEAL, "labels.csv": sheet})
    assert 'row 3: "seel" is not a style' in cli("enqueue", tmp_path).err
    assert cli("jobs", "retry").code == 1

    write_files(tmp_path, {"a.png": SEAL, "labels.csv": sheet.replace("seel", "seal")})
    assert cli("jobs", "retry").code == 0
    assert styles(cli) == {"a.png": "seal", "b.png": "seal"}
    assert reasons(cli, "failed") == {}


def test_a_row_without_a_file_is_reported_and_the_rest_is_done(cli, tmp_path):
    write_files(tmp_path, {"a.png": SEAL, "labels.csv": "path,style\na.png,seal\nb.png,seal"})
    result = cli("enqueue", tmp_path)
    assert (result.code, styles(cli)) == (1, {"a.png": "seal"})
    assert 'row 3: no file is named "b.png"' in result.err


def test_a_blank_page_has_no_character(cli, tmp_path):
    Image.new("RGB", (90, 90), "ivory").save(tmp_path / "blank.png")
    result = cli("enqueue", tmp_path / "blank.png")
    assert (result.code, cli("status", "--json").record["characters"]) == (0, 0)
    assert "no writing found" in result.err


def test_unlabelled_images_are_classified_and_again_when_the_labels_change(cli, tmp_path):
    cli("enqueue", write_files(tmp_path / "new", {"x.png": sample_images("standard")[15]}))
    row = cli("label", "list", "--json").record
    assert (row["path"], row["style"], row["predicted"]) == ("x.png", None, "standard")

    cli("label", "declare", "textbook")
    known = styled_folder(tmp_path / "known", 12, ["standard"])
    cli("enqueue", known, "--style", "textbook")
    assert cli("label", "list", "--json").records[0]["predicted"] == "textbook"


def test_a_correction_outlives_enqueueing_again_and_moving(cli, tmp_path):
    folder = write_files(tmp_path / "old", {"seal/a.png": SEAL})
    cli("enqueue", folder)
    assert cli("label", "set", "seal/a.png", "clerical").code == 0
    os.utime(folder / "seal/a.png", (1, 1))
    cli("enqueue", folder)
    cli("enqueue", folder.rename(tmp_path / "new"))
    assert styles(cli) == {"seal/a.png": "clerical"}


def test_removing_a_label_keeps_the_image_unless_asked(cli, tmp_path):
    cli("enqueue", styled_folder(tmp_path))
    cli("label", "remove", tmp_path / "seal/0.png")
    cli("label", "remove", "seal/1.png", "--delete-images")
    status = cli("status", "--json").record
    assert (status["images"], status["labels"]["seal"], status["predictions"]) == (5, 1, 1)
    assert cli("label", "remove", "seal/1.png").code == 1

    cli("enqueue", tmp_path)
    assert styles(cli)["seal/1.png"] == "seal"


def test_moving_a_file_between_style_folders_relabels_it_both_ways(cli, tmp_path):
    cli("enqueue", write_files(tmp_path, {"seal/x.png": SEAL}))
    for old, new in [("seal", "cursive"), ("cursive", "seal")]:
        (tmp_path / old).rename(tmp_path / new)
        assert f'its style changed from "{old}" to "{new}"' in cli("enqueue", tmp_path).err
        assert cli("status", "--json").record["labels"] == {new: 1}


def test_a_folder_name_does_not_overrule_a_sheet(cli, tmp_path):
    write_files(tmp_path, {"seal/x.png": SEAL, "labels.csv": "path,style\nseal/x.png,clerical"})
    cli("enqueue", tmp_path)
    cli("enqueue", tmp_path / "seal")
    assert cli("status", "--json").record["labels"] == {"clerical": 1}


def test_overwriting_a_file_keeps_the_old_image_and_says_so(cli, tmp_path):
    cli("enqueue", write_files(tmp_path, {"x.png": SEAL}))
    assert (
        "stays in the library" in cli("enqueue", write_files(tmp_path, {"x.png": OTHER_SEAL})).err
    )
    assert cli("status", "--json").record["images"] == 2


def test_odd_names_links_and_cells_are_all_accounted_for(cli, tmp_path):
    sheet = f"path,writer\nnul.png,Wang\0\nlong.png,{os.urandom(3000).hex()}"
    files = {os.fsdecode(b"\xbf\xac.png"): SEAL, "nul.png": OTHER_SEAL, "long.png": THIRD_SEAL}
    folder = write_files(tmp_path / "scans", files | {"labels.csv": sheet})
    (folder / "linked").symlink_to(tmp_path)
    cli("enqueue", folder, "--encoding", "utf-8")
    assert set(reasons(cli, "failed")) == {"nul.png", "long.png", "linked"}
    assert set(reasons(cli, "done")) == {"\\xbf\\xac.png"}


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_repeated_name_in_an_archive_is_reported(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("p.png", SEAL)
        archive.writestr("p.png", OTHER_SEAL)
    for _ in range(2):
        assert "an earlier member has the same name" in cli("enqueue", tmp_path / "a.zip").err
        assert cli("status", "--json").record["images"] == 1


def test_a_style_given_again_overrules_a_copy_but_not_a_correction(each_database, cli, tmp_path):
    def enqueue(name, style):
        cli("enqueue", tmp_path / name, "--style", style)
        return cli("label", "list", "--json").record["style"]

    write_files(tmp_path, dict.fromkeys(["a.png", "b.png"], sample_images("seal")[0]))
    for _ in range(2):
        assert (enqueue("a.png", "seal"), enqueue("b.png", "cursive")) == ("seal", "cursive")
    cli("label", "set", "a.png", "cursive")
    assert enqueue("a.png", "seal") == "cursive"


def test_a_dry_run_says_what_would_be_taken_and_stores_nothing(cli, tmp_path):
    cli("enqueue", write_files(tmp_path, {"old.png": SEAL}))
    sheet = "path,style,writer,shelf\na.png,Oracle,Su,R1\nlost.png,seal,,\n"
    files = {"a.png": OTHER_SEAL, "bad.png": "x", "labels.csv": sheet, "styles.txt": "oracle"}
    before = cli("status", "--json").record, cli("jobs").out, cli("label", "declare").out
    result = cli("enqueue", write_files(tmp_path, files), "--dry-run", "--json")
    *planned, problem = result.records
    assert {one["path"]: one["action"] for one in planned} == {
        "a.png": "take",
        "bad.png": "fail",
        "old.png": "unchanged",
        "labels.csv": "skip",
        "styles.txt": "skip",
    }
    taken = next(one for one in planned if one["action"] == "take")
    assert [taken[key] for key in ("style", "writer", "metadata")] == [
        "oracle",
        "Su",
        {"shelf": "R1"},
    ]
    assert (result.code, 'no file is named "lost.png"' in problem["error"]) == (1, True)
    assert (cli("status", "--json").record, cli("jobs").out, cli("label", "declare").out) == before


def test_retry_reads_the_mended_sheet_of_a_failed_enrolment(cli, tmp_path):
    page = page_of(sample_images("standard")[:8])
    write_files(tmp_path, {"p.png": page, "labels.csv": "path,writer,character\np.png,Su,一二三"})
    assert "8 were found" in cli("enqueue", tmp_path).err
    write_files(tmp_path, {"labels.csv": "path,writer,character\np.png,Su,意初水乙文丁日花"})
    assert cli("jobs", "retry").code == 0
    assert cli("writer", "list", "--json").record["characters"] == 8


def test_names_are_kept_as_typed_and_found_in_any_spelling(cli, tmp_path):
    typed, usual = "\ufa19", "\u795e"
    sheet = f"path,writer,character,work\na.png,{typed}田,{typed},{typed}策\nb.png,{usual}田,,"
    cli("enqueue", write_files(tmp_path, {"a.png": SEAL, "b.png": OTHER_SEAL, "labels.csv": sheet}))
    row = next(row for row in cli("export", "--json").records if row["path"] == "a.png")
    assert [row[key] for key in ("writer", "character", "work")] == [
        f"{typed}田",
        typed,
        f"{typed}策",
    ]
    assert cli("writer", "list", "--json").record["images"] == 2
    assert "Deleted 2" in cli("writer", "remove", f"{usual}田").err


def test_a_catalogue_is_read_by_its_own_headings_unless_told_otherwise(cli, tmp_path):
    sheet = "No.,File Name,Title,Artist,Owner,Inscription\n1930.10,a,Stele,Unknown,Su,永。\n"
    write_files(tmp_path, {"in/box/a.png": SEAL, "catalogue.csv": sheet})
    command = ("enqueue", tmp_path / "in", "--labels", tmp_path / "catalogue.csv")

    def labels():
        row = cli("export", "--json").record
        return row["work"], row["writer"], row["character"]

    result = cli(*command)
    assert (result.code, labels()) == (0, ("Stele", None, "永。"))
    assert all(heading in result.err for heading in ("Title", "Artist", "Owner", "Inscription"))
    assert "'1930.10" in cli("export").out
    assert cli(*command, "--column", "Owner=writer").code == 0
    assert labels() == ("Stele", "Su", "永。")
    assert cli(*command, "--column", "Ownr=writer").code == 2


def test_a_short_name_that_fits_a_file_in_each_of_two_sources_labels_neither(cli, tmp_path):
    files = {"1/x/a.png": SEAL, "2/y/a.png": OTHER_SEAL, "sheet.csv": "path,style\na,seal"}
    write_files(tmp_path, files)
    result = cli("enqueue", tmp_path / "1", tmp_path / "2", "--labels", tmp_path / "sheet.csv")
    assert (result.code, "x/a.png" in result.err, "y/a.png" in result.err) == (1, True, True)
    assert styles(cli) == {}
