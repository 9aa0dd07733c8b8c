import os

import pytest

from trial_support import Project


@pytest.fixture
def project(tmp_path, cluster):
    return Project(tmp_path, os.environ | cluster.env)
