import pytest

from pacebridge.io.betas import BetaReading, open_betas


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="betas.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return to_file


@pytest.fixture
def read(write):
    """Reads the content of a file: read("probe,A\\ncg00000001,0.5\\n", scale="m")."""

    def from_content(content, wanted=None, **options):
        return open_betas(write(content), BetaReading(**options)).read(wanted)

    return from_content
