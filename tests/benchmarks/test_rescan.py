def test_every_file_is_found_unchanged_and_the_users_library_is_left_alone(cli, home):
    (row,) = cli("benchmark", "rescan", "--files", 30, "--json").record["tables"][0]["rows"]
    assert row["unchanged files"] == 31
    assert not list(home.iterdir())
