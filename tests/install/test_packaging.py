"""Set-up and installation, away from the clone."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import grimp
import pytest
import tomllib
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tfhpc import cli
from tfhpc.book import archive
from tfhpc.paths import ROOT


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_unsuitable_python_is_told_what_to_install(tmp_path):
    old = tmp_path / "python"
    old.write_text('#!/bin/sh\n[ "$1" = --version ] && echo Python 3.9.2\n')
    old.chmod(0o755)
    result = subprocess.run(
        ["sh", ROOT / "scripts/find_python.sh", old], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "needs Python 3.11 or 3.12" in result.stderr and "Python 3.9.2" in result.stderr


def test_bounds_admit_the_lock_and_exclude_the_broken_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = [r for r in map(Requirement, project["dependencies"]) if not r.marker]
    bounds = {r.name: r.specifier for r in needed}
    lines = (ROOT / "requirements/lock.txt").read_text().splitlines()
    locked = {r.name: str(r.specifier).removeprefix("==") for r in map(Requirement, lines)}
    for name, bound in bounds.items():
        assert locked[canonicalize_name(name)] in bound
    for name, broken in {"keras": "3.16.0", "jupyter-book": "2.0", "tensorboard": "2.20"}.items():
        assert broken not in bounds[name]


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tfhpc", "--help"],
        capture_output=True,
        text=True,
    )
    assert "doctor" in imports.stdout
    assert not [name for name in ("numpy", "tensorflow", "nbformat") if name in imports.stderr]


LIGHT = tomllib.loads((ROOT / "light/pyproject.toml").read_text())["project"]
LIGHT_RUNS = """
import pathlib, sys
before = set(sys.modules)
from tfhpc.cli import main
pathlib.Path("job.sh").write_text("#!/bin/bash\\n#SBATCH --time=2h\\n")
pathlib.Path("job.out").write_text("slurmstepd: error: Exceeded job memory limit\\n")
assert main(["lint", "--site", "frontera", "job.sh"]) == 1
assert main(["try", "job.sh"]) == 1
main(["explain", "job.out"])
assert main(["measure", "--out", "usage", "--", "sleep", "0.2"]) == 0
new = [module for name, module in sys.modules.items() if name not in before]
installed = [module for module in new if "site-packages" in str(vars(module).get("__file__"))]
print(*{module.__name__.partition(".")[0] for module in installed})
"""


def test_help_with_a_job_imports_only_what_the_light_install_has(tmp_path):
    imported = run(sys.executable, "-c", LIGHT_RUNS, cwd=tmp_path).splitlines()[-1].split()
    providers = importlib.metadata.packages_distributions()
    needed = {canonicalize_name(providers[name][0]) for name in imported}
    assert "tree-sitter" in needed
    assert needed <= {Requirement(line).name for line in LIGHT["dependencies"]}


@pytest.mark.tensorflow
def test_the_light_wheel_builds_from_its_sdist_and_holds_only_what_it_needs(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path]
    run(*build, ROOT / "light")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = [name.removesuffix(".py") for name in wheel.namelist() if name.endswith(".py")]
    held = {name.removesuffix("/__init__").replace("/", ".") for name in names}

    graph = grimp.build_graph("tfhpc", cache_dir=None)
    needed = {"tfhpc.__main__", *(f"tfhpc.commands.{name}" for name in cli.LIGHT_COMMANDS)}
    # A trial's nodes and the job's own Python start these.
    needed |= {"tfhpc.trial.node.main", *graph.find_descendants("tfhpc.trial.inside")}
    needed.add("tfhpc.lint.machine.probe")
    needed |= {module for start in needed for module in graph.find_upstream_modules(start)}
    packages = {module.rpartition(".")[0] for module in needed}
    assert held == needed | packages


def test_the_sites_packages_have_the_locked_versions():
    lock, book = (
        {line.partition(";")[0].strip() for line in (ROOT / name).read_text().splitlines()}
        for name in ("requirements/lock.txt", "requirements/book.txt")
    )
    assert book < lock and not [line for line in book if line.startswith("tensorflow")]


@pytest.mark.parametrize(
    ("absent", "command", "status"),
    [("numpy", ["fetch"], 1), ("tensorflow", ["start", "copy"], 0)],
)
def test_a_command_that_needs_more_says_what_installs_it(tmp_path, absent, command, status):
    code = f"import sys; sys.modules[{absent!r}] = None; import tfhpc.__main__"
    done = subprocess.run(
        [sys.executable, "-c", code, *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert "install" in done.stderr and done.stderr.count("\n") == 1


def test_both_distributions_have_one_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert LIGHT["version"] == project["version"]


@pytest.mark.tensorflow
@pytest.mark.parametrize("origin", ["folder", pytest.param("git", marks=pytest.mark.full)])
def test_light_install_works_in_an_empty_environment(tmp_path, origin):
    environment = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    # Copy its dependencies and nothing else, so that the test needs no network.
    packages = next(environment.glob("lib/python*/site-packages"))
    for requirement in map(Requirement, LIGHT["dependencies"]):
        if requirement.marker is None:
            for file in importlib.metadata.files(requirement.name):
                if file.locate().is_file():
                    (packages / file).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file.locate(), packages / file)
    git = f"git+{ROOT.as_uri()}#subdirectory=light"
    source = ROOT / "light" if origin == "folder" else git
    pip, offline = [sys.executable, "-m", "pip"], ["--no-deps", "--no-index"]
    run(*pip, "wheel", *offline, "--no-build-isolation", "--wheel-dir", tmp_path, source)
    python = environment / "bin/python"
    run(*pip, "--python", python, "install", *offline, *tmp_path.glob("*.whl"))

    said = run(python, "-c", LIGHT_RUNS, cwd=tmp_path)
    assert "sbatch refuses '2h'" in said and "Frontera" in said and "memory" in said
    assert "start" not in run(environment / "bin/tfhpc", "--help")
    for command in ([environment / "bin/tfhpc"], [python, "-m", "tfhpc"]):
        refused = subprocess.run([*command, "start", "copy"], capture_output=True, text=True)
        assert refused.returncode == 1
        assert "pip install ." in refused.stderr and refused.stderr.count("\n") == 1


@pytest.mark.tensorflow
@pytest.mark.full
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_builds_the_site_and_starts_a_copy(tmp_path, origin):
    environment, pip = tmp_path / "environment", [sys.executable, "-m", "pip"]
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    # Borrow the dependencies. A folder named in a .pth file has its own .pth files ignored,
    # so the clone's editable install stays out of reach.
    packages = next(environment.glob("lib/python*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    source = ROOT if origin == "wheel" else f"git+{ROOT.as_uri()}"
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, source)
    python = environment / "bin/python"
    run(python, "-m", "pip", "install", "--ignore-installed", *offline, *tmp_path.glob("*.whl"))
    away = {"cwd": tmp_path, "env": os.environ | {"JUPYTER_DATA_DIR": str(tmp_path / "jupyter")}}
    root = run(python, "-c", "from tfhpc.lesson import ROOT; print(ROOT)", **away)
    assert Path(root.strip()).is_relative_to(environment)

    run(environment / "bin/tfhpc", "build", "--site", "della", "--out", "site", **away)
    run(environment / "bin/tfhpc", "start", "copy", "--site", "generic", **away)
    execute = "from nbclient.cli import main; main()"
    run(python, "-c", execute, "copy/notebooks/01-setup.ipynb", **away)

    assert "anaconda3" in (tmp_path / "site/slurm/train.sbatch").read_text()
    if origin == "wheel":  # from git, it lacks what has not been committed
        with tarfile.open(next(tmp_path.glob(f"site/_downloads/*/{archive.NAME}"))) as tar:
            offered = {file.name.partition("/")[2]: tar.extractfile(file).read() for file in tar}
        assert offered == archive.workbook(ROOT)
