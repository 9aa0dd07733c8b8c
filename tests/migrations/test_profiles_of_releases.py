"""Profiles of formats 1 and 2 still give the job scripts that their own release gave.

Each archive holds profiles, and beside each a folder of scripts that the release filled in for it.
detected.toml is a draft from that release's `tfhpc site detect` code, for an invented cluster.
"""

import shutil
from pathlib import Path

import pytest
import tomllib

from tfhpc import sites


@pytest.mark.parametrize(("release", "version"), [("2b3a6da", 1), ("0131ffb", 2)])
def test_a_stored_profile_gives_the_same_scripts(tmp_path, release, version):
    shutil.unpack_archive(Path(__file__).parent / release / "profiles.tar.xz", tmp_path)
    profiles = sorted(tmp_path.glob("*.toml"))
    assert version in {tomllib.loads(path.read_text())["format"] for path in profiles}
    for profile in profiles:
        site = sites.load(profile)
        assert not site.trusted_network
        scripts = sorted(profile.with_suffix("").glob("*.sbatch"))
        assert len(scripts) > 15
        for path in scripts:
            generic = (tmp_path / "generic" / path.name).read_text()
            assert sites.fill(generic, site) == path.read_text(), path
