import os

import pytest

from loadtest.rig import Rig, emulator, emulator_settings
from tests import forked

ENGINES = ["embedded", "dynamodb"]


@pytest.fixture(autouse=True)
def no_real_aws(monkeypatch):
    """Whatever the developer's shell holds, boto sees dummy keys and a loopback address."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "TALLYROOM_"))]:
        monkeypatch.delenv(name)
    for name, value in emulator_settings("http://127.0.0.1:9").items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True, scope="session")
def quick_commands():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Rig, "attempt", forked.attempt)
        yield


@pytest.fixture(scope="session")
def dynamodb_endpoint():
    with emulator() as endpoint:
        yield endpoint


def _rig(engine, request, folder, monkeypatch):
    rig = Rig.fresh(folder, request.getfixturevalue("dynamodb_endpoint") if engine == "dynamodb" else None)
    for name, value in rig.env.items():  # So that `open_store` finds the same store.
        monkeypatch.setenv(name, value)
    return rig


@pytest.fixture(params=ENGINES)
def rig(request, tmp_path, monkeypatch):
    """A place for one election, on each engine in turn."""
    return _rig(request.param, request, tmp_path, monkeypatch)


@pytest.fixture(scope="module", params=ENGINES)
def shared_rig(request, tmp_path_factory):
    """One for a whole module, whose tests keep out of each other's cities."""
    endpoint = request.getfixturevalue("dynamodb_endpoint") if request.param == "dynamodb" else None
    return Rig.fresh(tmp_path_factory.mktemp("rig"), endpoint)


@pytest.fixture
def embedded(request, tmp_path, monkeypatch):
    return _rig("embedded", request, tmp_path, monkeypatch)


@pytest.fixture
def dynamodb(request, tmp_path, monkeypatch):
    return _rig("dynamodb", request, tmp_path, monkeypatch)
