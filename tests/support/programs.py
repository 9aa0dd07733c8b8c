import shutil

import pytest


def program(name):
    """The path of a system program, or a skip that names it."""
    return shutil.which(name) or pytest.skip(f"{name} is not installed")
