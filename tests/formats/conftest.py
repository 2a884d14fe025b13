import pytest

import echoform


@pytest.fixture(scope="session")
def read_bytes(tmp_path_factory):
    """Reads bytes as a file whose name says nothing about its format."""
    path = tmp_path_factory.mktemp("captures") / "capture"

    def read(data, **options):
        path.write_bytes(data)
        return echoform.read(path, **options)

    return read
