import os
from pathlib import Path

import pytest
from hypothesis import settings

from echoform.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("ECHOFORM_TEST_DATA")
    if not folder:
        pytest.skip("ECHOFORM_TEST_DATA does not name the folder of real captures")
    return Path(folder)


@pytest.fixture
def run(capsys):
    """Run a command. Gives what it printed: stdout, or on failure stderr."""

    def run(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        printed = capsys.readouterr()
        assert not (status and printed.out)
        return printed.err if status else printed.out

    return run
