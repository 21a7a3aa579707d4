from calliindex.benchmarks import sheets
from calliindex.benchmarks.text import alignment


def test_nearly_all_of_a_faulty_text_lands_on_the_right_glyphs(shared, monkeypatch):
    monkeypatch.setattr(alignment, "_RUNS", 20)
    glyphs = sheets.read_one(shared / "data/glyphs/standard-dictionary.tif", "validation")
    (row,) = alignment.alignment_table(glyphs, "validation").rows
    assert row["style"] == "standard"
    assert row["placed rightly"] >= 0.99
    assert row["placed wrongly"] <= 0.003
