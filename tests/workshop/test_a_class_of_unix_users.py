"""An instructor and three learners, each a Unix user with a closed home, on a practice cluster."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from jupyter_client import write_connection_file

import other_user
from slurm_fixtures import finish, require_slurm, wait_until
from tfhpc import scheduler
from tfhpc.cluster import Cluster, running
from tfhpc.workshop import class_folder
from workshop_fixtures import write_workshop

pytestmark = [pytest.mark.slurm, pytest.mark.full]
SECRET = "my_private_idea"
FAULTS = {
    "The program does not accept an option": (
        "import argparse; argparse.ArgumentParser().parse_args()"
    ),
    "A package is not installed": f"import {SECRET}",
    "The job ran out of main memory": "import time; held = b'x' * 200_000_000; time.sleep(200)",
}
ONE_LOOK = (
    "from pathlib import Path; from tfhpc.workshop.reporter import Reporter;"
    " Reporter(Path()).look()"
)


@dataclass
class Classroom:
    top: Path
    cluster: Cluster
    group: str

    def as_user(self, user, folder=""):
        """Return the arguments with which a process runs as a user, in a folder of their home."""
        home = self.top / user
        variables = {"HOME": str(home), "LOGNAME": user, "SLURM_CONF": str(self.cluster.conf)}
        variables["PATH"] = f"{self.top}/environment/bin:{Path(shutil.which('sbatch')).parent}:/bin"
        who = {"user": user, "group": self.group, "extra_groups": []}
        return who | {"cwd": home / folder, "env": variables}

    def run(self, user, *command, folder=""):
        done = subprocess.run(command, capture_output=True, text=True, **self.as_user(user, folder))
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def tfhpc(self, user, *arguments):
        return self.run(user, "python", "-m", "tfhpc", *arguments)

    def submit(self, user, code, *options, folder="workbook"):
        command = f'--wrap=python -c "{code}" --{SECRET}'
        usual = ["--parsable", "--job-name=climate", "--output=%x-%j.out", "--time=5", "--mem=100M"]
        return self.run(user, "sbatch", *usual, *options, command, folder=folder).strip()

    def failed_job(self, user, code, folder="workbook"):
        number = self.submit(user, code, "--reservation=class", folder=folder)
        assert finish(self.cluster, self.top / user / folder, number).returncode
        return number

    @contextmanager
    def kernel(self, user):
        """Start the kernel that `tfhpc start` installed, as Jupyter does."""
        connection, _ = write_connection_file(str(self.top / user / "kernel.json"))
        shutil.chown(connection, user)
        spec = self.top / user / ".local/share/jupyter/kernels/tfhpc/kernel.json"
        *command, _ = json.loads(spec.read_text())["argv"]
        where = self.as_user(user, "workbook/notebooks")
        with subprocess.Popen([*command, connection], **where) as kernel:
            try:
                yield
            finally:
                kernel.terminate()


def make_environment(folder):
    """This machine's Python may be closed to other users, so the class gets the system's."""
    subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", folder], check=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    if not packages.is_dir():
        pytest.skip("the system's Python is of another version")
    ours = [path for path in sys.path if path.endswith(("site-packages", "/src"))]
    (packages / "ours.pth").write_text("\n".join(ours))


@pytest.fixture
def classroom():
    require_slurm()
    with (
        other_user.accounts(4) as (group, users),
        tempfile.TemporaryDirectory(dir="/tmp") as name,
        running(settings=["JobAcctGatherFrequency=task=1"]) as cluster,
    ):
        top = Path(name)
        top.chmod(0o755)
        shutil.chown(top, users[0])
        make_environment(top / "environment")
        for user in users:
            (top / user).mkdir(mode=0o700)
            shutil.chown(top / user, user, group)
        # A practice cluster is private. This one is opened to the class.
        shutil.chown(cluster.folder, group=group)
        cluster.folder.chmod(0o750)
        (cluster.folder / "task-prolog").chmod(0o755)
        booking = ["Nodes=ALL", "StartTime=now", "Duration=60", f"Users={','.join(users)}"]
        assert cluster.run("scontrol", "create", "ReservationName=class", *booking).returncode == 0
        yield Classroom(top, cluster, group), users


def test_the_instructor_sees_who_needs_help_and_why(classroom):
    room, (instructor, ada, bo, cy) = classroom
    facts = f'reservation = "class"\nclass_folder = "class"\ngroup = "{room.group}"'
    workshop = ["--workshop", write_workshop(room.top, '["03"]', facts)]
    room.tfhpc(instructor, "workshop", "open", *workshop)
    assert "If a job from your copy fails" in room.tfhpc(ada, "start", "workbook", *workshop)
    room.run(bo, "mkdir", "workbook")
    room.run(cy, "mkdir", "workbook")
    record = json.loads((room.top / ada / "workbook/.tfhpc.json").read_text())
    (room.top / bo / "workbook/.tfhpc.json").write_text(json.dumps(record | {"shares": False}))

    def shared_jobs():
        return {entry.job for entry in class_folder.read(room.top / "class") if entry.job}

    def reporters():
        processes = psutil.process_iter(["username", "cmdline"])
        commands = [one.info["cmdline"] or [] for one in processes if one.info["username"] == ada]
        return [command for command in commands if "tfhpc.workshop.reporter" in command]

    with room.kernel(ada):
        research = room.failed_job(ada, f"import {SECRET}", folder="")
        numbers = {cause: room.failed_job(ada, code) for cause, code in FAULTS.items()}
        wait_until(lambda: len(shared_jobs()) >= len(FAULTS), "the causes")
        assert len(reporters()) == 1
    declined = room.failed_job(bo, f"import {SECRET}")
    room.run(bo, "python", "-c", ONE_LOOK, folder="workbook")
    assert shared_jobs() == set(numbers.values())
    forgotten = room.submit(cy, "pass")

    said = room.tfhpc(instructor, "workshop", "status", *workshop, f"--html={room.top}/class.html")
    print(said)
    assert re.match(
        rf"Without the class's reservation: 1\n +{cy} +{forgotten} .*without the reservation class",
        said,
    )
    for cause, number in numbers.items():
        assert re.search(rf"{ada} +{number} +climate +(The usual cause: )?{cause};", said)
    for number in (research, declined):
        assert re.search(rf" {number} +climate +It ended with exit status 1; you cannot read", said)
    shared = [*room.top.glob("class/*"), *room.top.glob("*.html")]
    assert all(SECRET not in path.read_text() for path in shared)
    assert room.group not in (room.top / "class-projector.html").read_text()  # nor any user's name
    room.run(cy, "bash", "-c", "for path; do [[ ! -r $path ]] || exit 1; done", "-", *shared)

    room.run(cy, *re.search(r"scontrol update .*", said)[0].split())
    assert finish(room.cluster, room.top / cy / "workbook", forgotten).returncode == 0
    (moved,) = scheduler.listed(f"--jobs={forgotten}", env=room.cluster.env)
    assert moved.reservation == "class"

    # Where a home is open, the instructor's own explain reads the log.
    (room.top / bo).chmod(0o750)
    said = room.tfhpc(instructor, "workshop", "status", *workshop)
    assert re.search(rf" {declined} +climate +.*A package is not installed", said)
    assert "Without the class's reservation" not in said
    wait_until(lambda: not reporters(), "the reporter to end with its kernel")
