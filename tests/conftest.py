import pytest
from support import load_speech


@pytest.fixture(scope="session")
def speech():
    """Six synthesized clips of about ten seconds: two for each of three voices."""
    return load_speech()
