import pytest
from live.cards import Cards, build


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    return build("card.c", tmp_path_factory.mktemp("plugin"))


@pytest.fixture(scope="session")
def controls(tmp_path_factory):
    return build("controls.c", tmp_path_factory.mktemp("controls"))


@pytest.fixture
def cards(tmp_path, plugin):
    (tmp_path / "cards").mkdir()
    return Cards(tmp_path / "cards", plugin)
