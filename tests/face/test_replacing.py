"""`face simulate --force` replaces only what it wrote."""


def test_simulate_deletes_nothing_that_it_did_not_write(run, tmp_path):
    command = "face", "simulate", tmp_path, "--people", 1, "--degrees", -7.5, "--force"
    run(*command)
    run(*command)
    notes = tmp_path / "seed0-person000/visit1-enrolment/notes.md"
    notes.write_text("mine")
    assert "would delete visit1-enrolment/notes.md" in run(*command, status=2)
    assert notes.read_text() == "mine"
