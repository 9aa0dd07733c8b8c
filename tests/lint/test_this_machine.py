"""What tfhpc lint finds by looking at real files, real environments and a real Lmod."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from lint_cases import script
from tfhpc.lint import names
from tfhpc.lint.here import lint_here
from tfhpc.paths import ROOT

LMOD = Path("/usr/share/lmod/lmod/libexec/lmod")
ACTIVATE = "source env/bin/activate"
RUN = "python -u fit.py"
PROGRAM = """\
import argparse
import installed
from helpers import load

def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--size", choices=["small", "large"])
    parser.add_argument("--data")
    parser.add_argument("--out")
    parser.add_argument("-q", "--quiet", action="store_true")
    args = parser.parse_args()
    load(args.data)

if __name__ == "__main__":
    main()
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    (folder / "tiles").mkdir(parents=True)
    (folder / "tiles/labels.csv").touch()
    (folder / "fit.py").write_text(PROGRAM)
    (folder / "helpers.py").write_text("def load(path):\n    return path\n")
    venv.create(folder / "env", symlinks=True)
    (packages(folder) / "installed.py").touch()
    return folder


def packages(project):
    return next(project.glob("env/lib/python*/site-packages"))


@pytest.fixture
def lint(project, tmp_path):
    def lint(body, options="-t 5", arguments=None, **variables):
        environment = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"} | variables
        text = script(f"{options} | {body}")
        return lint_here(text, None, project, environment, arguments, test_only=False)

    return lint


def assert_one_error(faults, rule, words):
    errors = [fault for fault in faults if fault.level == "error"]
    assert [fault.rule for fault in errors] == [rule]
    assert words in f"{errors[0].message} {errors[0].fix}"


@pytest.mark.parametrize(
    ("body", "rule", "words"),
    [
        (f"{ACTIVATE}\npython -u fti.py", "missing-program", "Did you mean fit.py? python -u fit"),
        (f"{ACTIVATE}\nsrun python -u absent.py", "missing-program", "no program absent.py."),
        (f"{ACTIVATE}\ncd tiles\n{RUN}", "missing-program", "the job is in"),
        (f"{ACTIVATE}\npyhton fit.py", "missing-program", "python fit.py"),
        (f"{ACTIVATE}\n./fit.py", "missing-program", "chmod +x"),
        (f"{ACTIVATE}\ncp -r tiles $TMPDIR\npython -u fti.py", "missing-program", "fit.py?"),
        (f"source .env/bin/activate\n{RUN}", "missing-environment", "source env/bin/activate"),
        (f"source ~/envs/tf/bin/activate\n{RUN}", "missing-environment", "/envs/tf/bin"),
        (f'export PATH="$PWD/other-env/bin:$PATH"\n{RUN}', "missing-environment", "other-env"),
        (f"{ACTIVATE}\ncd tils\n{RUN}", "missing-file", "cd tiles"),
        ("[[ -d .venv2 ]] || exit 1", "missing-file", ".venv2"),
        (f"apptainer exec tf.sif {RUN}", "missing-file", "image tf.sif"),
        (f"{ACTIVATE}\n{RUN} --data tiles/lables.csv", "missing-data", "tiles/labels.csv?"),
        (f'{ACTIVATE}\nD=$HOME/sets\n{RUN} --data="$D/a"', "missing-data", "/sets/a"),
        ("tar -xf tiles.tar -C $TMPDIR", "missing-data", "tiles.tar"),
        (f"{ACTIVATE}\n{RUN} --epoks 3", "program-option", "no option --epoks"),
        (f"{ACTIVATE}\n{RUN} --epochs 1e3", "program-option", "a whole number"),
        (f"{ACTIVATE}\n{RUN} --size=huge", "program-option", "small, large"),
        (f"{ACTIVATE}\n{RUN} --quiet True", "program-option", "no value"),
        (f"{ACTIVATE}\npython -m absent.train", "missing-package", "absent"),
    ],
)
def test_a_mistake_in_the_script(lint, body, rule, words):
    assert_one_error(lint(body), rule, words)


@pytest.mark.parametrize(
    ("file", "source", "rule", "words"),
    [
        ("fit.py", "import os\nif os.sep\n    pass", "python-syntax", "fit.py, line 2"),
        ("fit.py", "return 1", "python-syntax", "outside function"),
        ("helpers.py", "def load(path:\n", "python-syntax", "helpers.py, line 1"),
        ("fit.py", "def main():\n    return modle\nmain()", "undefined-name", "2, uses modle"),
        ("helpers.py", "def load(a):\n    np.load(a)", "undefined-name", "helpers.py, line 2"),
        ("helpers.py", "def read(a): pass", "undefined-name", "imports load"),
        ("fit.py", "import instaled", "missing-package", "a module called installed"),
        ("helpers.py", "import absent\nload = 1", "missing-package", "helpers.py, line 1"),
        ("fit.py", "A = 'tiles/x.csv'\nrows = open(A).read()", "missing-data", "on line 2"),
        ("fit.py", PROGRAM.replace('"--out"', '"--out", required=True'), "program-option", "--out"),
    ],
)
def test_a_mistake_in_the_program(lint, project, file, source, rule, words):
    (project / file).write_text(source)
    assert_one_error(lint(f"{ACTIVATE}\n{RUN}"), rule, words)
    done = subprocess.run(["env/bin/python", "fit.py"], cwd=project, capture_output=True)
    assert done.returncode, "the program does not really fail"


@pytest.mark.parametrize(
    "body",
    [
        f"{RUN} --data tiles/labels.csv --out runs/new/model.h5 --epo 3 -q",
        f'{RUN} --epochs "$SLURM_JOB_ID" "$@"',
        f"mkdir -p work/a\ncd work/a\n{RUN}",
        "mkdir -p work && cd work",
        "nvcc kernel.cu\n./a.out",
        f'LAUNCHER=""\n"$LAUNCHER" {RUN}',
        f"tar -cf a.tar tiles\n{RUN} --data unpacked/x.csv",
        f"{RUN} --out made.csv\n{RUN} --data other.csv",
        f"ls > list.txt\n{RUN} --data list.txt",
        "cat > new.py <<END\nprint(1)\nEND\npython -u new.py",
        f"{RUN} --data $SLURM_TMPDIR/tiles\n{RUN} --data /local/tiles",
        f"{RUN} --data /dev/shm/tiles",
        f"{RUN} --data /far-away/tiles",
        f"{RUN} --data university/corpus",
        f"{RUN} --data 'tiles/*.png'",
        f"(cd tiles; ls)\n{RUN}",
        f"[ -f own.sh ] && source own.sh\n{RUN}",
        "if [ -f new.py ]; then python -u new.py; fi",
        "HERE=$PWD\ncd tiles\npython -u $HERE/fit.py",
        "srun --chdir=tiles python -u ../fit.py",
        "git clone $ADDRESS\ncd repository\npython -u main.py",
    ],
)
def test_a_sound_script_gets_no_fault(lint, body):
    assert lint(f"{ACTIVATE}\n{body}") == []


@pytest.mark.parametrize(
    "source",
    [
        "try:\n    import absent\nexcept ImportError:\n    absent = None",
        "def plot():\n    import absent",
        "import sys\nsys.path.append('lib')\nimport elsewhere",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import absent",
        "from math import *\nprint(pi)",
        "import sys\nif sys.version_info < (3,):\n    text = unicode",
        "a = 1\ndef f():\n    return a\nf()\ndel a",
        "def unused():\n    return absent",
        "from __future__ import annotations\ndef f(a: Absent): pass\nf(1)",
        "open('new.txt', 'w').close()\nopen('new.txt').read()",
        "import os\nif os.path.exists('old.txt'):\n    open('old.txt')",
        "import argparse\np = argparse.ArgumentParser()\np.parse_known_args()",
        "import argparse, lib.more\np = argparse.ArgumentParser()\nlib.more.add(p)\np.parse_args()",
    ],
)
def test_a_program_that_works_gets_no_error(lint, project, source):
    (project / "lib").mkdir()
    (project / "lib/elsewhere.py").touch()
    (project / "lib/more.py").write_text("def add(p): p.add_argument('--any')")
    (project / "fit.py").write_text(source)
    assert [f for f in lint(f"{ACTIVATE}\n{RUN} --any 1") if f.level == "error"] == []
    subprocess.run(["env/bin/python", "fit.py", "--any", "1"], cwd=project, check=True)


def test_the_script_s_own_arguments_are_checked_when_they_are_known(lint):
    faults = lint(f'{ACTIVATE}\n{RUN} "$@"', arguments=["--speed", "2"])
    assert_one_error(faults, "program-option", "--speed")


def test_packages_are_looked_for_in_the_python_that_the_job_runs(lint, project):
    venv.create(project / "bare", symlinks=True)
    faults = lint(f"{ACTIVATE}\nbare/bin/python -u fit.py")
    assert_one_error(faults, "missing-package", "fit.py, line 2, imports installed")


def test_a_package_is_found_wherever_python_would_find_it(lint, project):
    (project / "lib").mkdir()
    (packages(project) / "installed.py").rename(project / "lib/installed.py")
    assert_one_error(lint(f"{ACTIVATE}\n{RUN}"), "missing-package", "installed")
    assert lint(f"{ACTIVATE}\nexport PYTHONPATH=$PYTHONPATH:$PWD/lib\n{RUN}") == []
    assert lint(f"{ACTIVATE}\n{RUN}", PYTHONPATH="lib") == []
    for unknown in ("module load python", 'eval "$(set-up)"', "pip install --no-index installed"):
        assert lint(f"{unknown}\n{ACTIVATE}\n{RUN}") == []
    (packages(project) / "own.pth").write_text(str(project / "lib"))
    assert lint(f"{ACTIVATE}\n{RUN}") == []


def test_none_of_the_user_s_code_is_run(lint, project):
    ran = project / "ran"
    code = f"import os; os.mkdir({str(ran)!r})\n"
    for file in ("hook.pth", "sitecustomize.py", "installed.py"):
        (packages(project) / file).write_text(code)
    for file in ("json.py", "helpers.py", "fit.py"):
        (project / file).write_text(code)
    (project / "python").write_text(f"#!/bin/sh\nmkdir '{ran}'")
    (project / "python").chmod(0o755)
    lint(f"{ACTIVATE}\n{RUN} $(mkdir ran)\n./python -u fit.py\nsource ./python", PYTHONPATH=".")
    assert not ran.exists()


def test_a_script_for_another_cluster_gets_no_error_for_what_is_not_here(lint):
    body = "module load tensorflow\nsource /far-away/env/bin/activate\npython -u main.py"
    assert [fault.level for fault in lint(body, "-t 5 -A physics")] == ["advice"]


def test_data_may_come_from_an_earlier_job(lint):
    assert lint(f"{ACTIVATE}\n{RUN} --data made.csv", "-t 5 -d afterok:1") == []


def test_a_conda_environment_is_found_by_its_name(lint, project, tmp_path):
    for folder in ("conda-meta", "envs", "etc/profile.d"):
        (tmp_path / "forge" / folder).mkdir(parents=True)
    (tmp_path / "forge/etc/profile.d/conda.sh").touch()
    (tmp_path / "forge/envs/vision").symlink_to(project / "env")
    hook = "source ~/forge/etc/profile.d/conda.sh"
    assert lint(f"{hook}\nconda activate vision\n{RUN}") == []
    faults = lint(f"{hook}\nconda activate vison\n{RUN}")
    assert_one_error(faults, "missing-environment", "conda activate vision")
    (tmp_path / ".condarc").write_text("envs_dirs: [/far-away]")
    assert lint(f"{hook}\nconda activate vison\n{RUN}") == []


@pytest.mark.skipif(not LMOD.exists(), reason="needs Lmod")
def test_modules_are_looked_up_and_choose_the_python(lint, project, tmp_path):
    for name, content in {
        "core/gcc/12.lua": f'prepend_path("MODULEPATH", "{tmp_path}/gcc")',
        "gcc/python/3.lua": f'prepend_path("PATH", "{project}/env/bin")',
    }.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
    lmod = {"LMOD_CMD": str(LMOD), "MODULEPATH": f"{tmp_path}/core", "HOME": str(project)}
    assert lint(f"module purge\nml gcc\nmodule load python/3\n{RUN}", **lmod) == []
    assert_one_error(lint(f"module load gcc/9\n{RUN}", **lmod), "missing-module", "gcc/9")
    assert_one_error(lint(f"ml python/3\n{RUN}", **lmod), "missing-module", "loaded first")
    (packages(project) / "installed.py").unlink()
    assert_one_error(lint(f"ml gcc python\n{RUN}", **lmod), "missing-package", "installed")
    assert lint("module load gcc/9", **lmod | {"HOME": str(tmp_path)}) == []  # the user's own


def test_the_shipped_scripts_pass_in_a_copy_with_its_environment(tmp_path):
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "slurm").symlink_to(ROOT / "slurm")
    environment = os.environ | {"SLURMFIT_TRUSTED_NETWORK": "1"}
    for path in sorted(ROOT.glob("slurm/*.sbatch")):
        faults = lint_here(path.read_text(), None, tmp_path, environment, test_only=False)
        assert [fault for fault in faults if fault.level == "error"] == [], path.name


@pytest.mark.parametrize(
    ("name", "others", "meant"),
    [
        ("trian.py", ["train.py", "test.py"], "train.py"),
        ("Data", ["data"], "data"),
        ("fold3.csv", ["fold2.csv"], ""),
        ("tain.py", ["train.py", "main.py"], ""),
        ("x_test.npy", ["y_test.npy"], ""),
        ("a.py", ["b.py"], ""),
    ],
)
def test_a_name_is_offered_only_if_it_is_clear(name, others, meant):
    assert names.nearest(name, others) == meant
