"""Profiles, and what they do to a script. No Slurm is needed here."""

import re
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfhpc import scheduler, sites
from tfhpc.errors import UserError
from tfhpc.paths import ROOT
from tfhpc.sites import Site
from tfhpc.sites.keys import DEFAULTS

SCRIPTS = sorted(ROOT.glob("slurm/*.sbatch"))


def directives(text):
    return {option.name: option.value for option in scheduler.read_directives(text).options}


def script(name, site):
    return sites.fill((ROOT / "slurm" / f"{name}.sbatch").read_text(), site)


def load_text(tmp_path, text):
    (tmp_path / "ours.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sites.load(tmp_path / "ours.toml")


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_committed_scripts_are_the_generic_ones(path):
    assert path.read_text() == sites.fill(path.read_text(), sites.load())


def test_shipped_profiles_say_where_they_come_from():
    assert sites.shipped()[:3] == ["generic", "adroit", "anvil"]
    for site in map(sites.load, sites.shipped()[1:]):
        assert site.source and site.checked and not site.tested


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_frontera_gets_no_mem_gres_or_array(path):
    text = script(path.stem, sites.load("frontera"))
    assert not re.search(r"^#SBATCH.*(--mem|--gres|--gpus|--array|%A|%a)", text, re.MULTILINE)
    assert "$PWD/containers/bin" in text


def test_a_whole_node_site_names_the_gpus_that_a_job_must_find():
    frontera = sites.load("frontera")
    assert "CUDA_VISIBLE_DEVICES=0,1 " in script("multi_gpu", frontera)
    assert "export CUDA_VISIBLE_DEVICES" not in script("sweep_collect", frontera)


def test_sagehen_gets_a_typed_gpu_and_keeps_checkpoints_off_scratch():
    sagehen = sites.load("Sagehen")
    assert directives(script("train", sagehen))["gres"] == "gpu:l40s:1"
    assert directives(script("sweep_collect", sagehen))["partition"] == "amd"
    assert "SCRATCH" not in script("resumable", sagehen).partition("end of set-up")[2]


def test_a_request_is_reduced_to_the_limits_and_says_so():
    small = Site("small", gpus_per_node=1, max_cpus=2, max_memory_gb=3, max_minutes=5, max_nodes=1)
    text = script("multi_node", small)
    wanted = {"nodes": "1", "cpus-per-task": "2", "mem": "3G", "gres": "gpu:1", "time": "00:05:00"}
    assert directives(text).items() >= wanted.items()
    assert "--gres=gpu:1  # this cluster's limit; elsewhere gpu:2" in text


def test_resource_options_follow_the_site():
    site = Site("x", gpu_request="gpus", gpu_type="v100", gpu_partition="accel", account="a b")
    options = sites.resource_options(site, gpus=2, minutes=90)
    assert {"--account=a b", "--partition=accel", "--gpus-per-node=v100:2"} < set(options)
    assert "--time=01:30:00" in options
    assert not [o for o in sites.resource_options(site) if "accel" in o or "gpu" in o]


def test_the_reservation_can_be_taken_out_again():
    reserved = script("train", sites.load(reservation="tf class"))
    assert "--reservation='tf class'" in reserved
    assert scheduler.without_option(reserved, "reservation") == script("train", sites.load())


def run_setup(site, folder, then):
    lines = ["set -eu", *sites.setup_lines(site), then]
    environment = {"HOME": "/home/ada", "USER": "ada", "PATH": "/usr/bin:/bin"}
    command = ["bash", "-c", "\n".join(lines)]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.sampled_from([*" '\"\\`;#*!(){}é", "$(", "${x:-", "$1", "/a"])).map("".join))
def test_a_path_stays_text(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    (folder / ".venv").mkdir(exist_ok=True)
    done = run_setup(Site("x", data=f"~/$USER/{text}"), folder, 'printf %s "$TFHPC_DATA"')
    assert (done.stdout, done.stderr) == (f"/home/ada/ada/{text}", "")


def test_job_scratch_is_not_needed_outside_a_job(workdir):
    site = Site("x", job_scratch="/local/$SLURM_JOB_ID")
    assert run_setup(site, workdir, 'echo "${TFHPC_SCRATCH:-none}"').stdout == "none\n"


def test_the_wrong_folder_is_named(workdir):
    command = ["bash", "train.sbatch"]
    done = subprocess.run(command, cwd=workdir / "slurm", capture_output=True, text=True)
    assert done.returncode == 1
    assert "run from the top folder" in done.stdout


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('format = 1\ngpu_partion = "a"', "'gpu_partion'. Did you mean 'gpu_partition'"),
        ('format = 1\nAccount = "a"', "Did you mean 'account'"),
        ('format = 1\n[slurm]\naccount = "a"', "Remove the heading [slurm]"),
        ('format = 1\ngpus_per_node = "4"', "whole number"),
        ("format = 1\nmax_cpus = -1", "whole number"),
        ('format = 1\nallows_mem = "no"', "true or false"),
        ("format = 1\naccount = 1234", "text in quotes"),
        ("format = 1\nsetup = [1]", "list of lines"),
        ('format = 1\ngpu_request = "yes"', "one of gres, gpus, none"),
        ('format = 1\ngpu_request = "none"\ngpu_type = "a100"', "Remove one"),
        ('format = 1\naccount = "a\\ntouch b"', "one line"),
        ("format = 1\naccount = “a”", "straight quotes"),
        ("format = 1".encode("utf-16"), "Save it again as UTF-8"),
        ('format = 3\nnew_key = "a"', "newer tfhpc"),
        ("", "format = 2"),
    ],
)
def test_a_bad_profile_gets_its_cause(tmp_path, text, says):
    with pytest.raises(UserError, match=f"ours.toml.*{re.escape(says)}"):
        load_text(tmp_path, text)


def test_a_profile_as_people_type_it(tmp_path):
    clean = load_text(tmp_path, 'format = 1\nqos = "a"\nsetup = ["b", "c"]\nchecked = "2026-01-02"')
    typed = '\ufeffformat=1\r\n\r\nqos=" a "\r\nsetup="""\r\nb\r\nc"""\r\nchecked=2026-01-02\r\n'
    assert load_text(tmp_path, typed + 'gpu_request="GRES"') == clean


def test_bad_names_on_the_command_line():
    with pytest.raises(UserError, match="Did you mean 'della'"):
        sites.load("dela")
    with pytest.raises(UserError, match="one line"):
        sites.load(account="a\ntouch b")


def test_the_manual_lists_every_key():
    manual = (ROOT / "reference" / "profiles.md").read_text()
    keys = list(DEFAULTS)
    assert [key for key in keys if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    "page", ["instructors/adapting.md", "learners/clusters.md", "reference/profiles.md"]
)
def test_the_profile_on_a_page_loads(tmp_path, page):
    blocks = re.findall(r"```toml\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert blocks
    for text in blocks:
        site = load_text(tmp_path, text if "format = " in text else f"format = 2\n{text}")
        assert site != Site("ours")
