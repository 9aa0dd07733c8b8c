import datetime

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_jupyter_folders(tmp_path_factory):
    """`tfhpc start` installs a kernel, which must not replace the one that you work with."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR"):
            patch.setenv(variable, str(tmp_path_factory.mktemp("jupyter")))
        yield


@pytest.fixture
def before_the_workshop(monkeypatch):
    """The tests' workshops are in March 2027, and a plan for a day that has passed is refused."""
    monkeypatch.setattr("tfhpc.lesson.schedule.today", lambda: datetime.date(2027, 1, 1))
