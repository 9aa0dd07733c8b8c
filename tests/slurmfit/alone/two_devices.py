import os

import pytest

os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session", autouse=True)
def two_devices():
    from slurmfit import devices

    devices.set_up(logical=2)


@pytest.fixture(autouse=True)
def notes_not_yet_said():
    from slurmfit.messages import note

    note.cache_clear()
