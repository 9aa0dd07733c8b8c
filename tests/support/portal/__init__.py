"""As much of an Open OnDemand portal as launching an app takes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

HERE = Path(__file__).parent


def render(template, values):
    command = ["ruby", "-Eutf-8", HERE / "render.rb", template, json.dumps(values)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def form_values(app, **typed):
    """The form as it opens, with what the student types. The portal makes every value a string."""
    form = yaml.safe_load((app / "form.yml").read_text())
    values = {}
    for name in form["form"]:
        field = form["attributes"][name]
        if isinstance(field, dict):
            field = field["options"][0][1] if "options" in field else field["value"]
        values[name] = str(typed.get(name, field))
    return values


def sbatch_options(app, values):
    script = yaml.safe_load(render(app / "submit.yml.erb", values))["script"]
    options = ["--export=NONE", f"--time=0:{script['wall_time']}"]
    for key, option in [("accounting_id", "--account"), ("reservation_id", "--reservation")]:
        options += [option, script[key]] if key in script else []
    return options + script["native"]


def stage(app, values, session, home):
    """Fill the session's folder, and return the job script."""
    shutil.copytree(app / "template", session)
    for template in session.glob("*.erb"):
        template.write_text(render(app / "template" / template.name, values))
        template.rename(template.with_suffix(""))
    variables = f"export HOME='{home}' PORTAL_PYTHON='{sys.executable}'\n"
    variables += "unset JUPYTER_DATA_DIR JUPYTER_CONFIG_DIR\n"
    job = session / "job_script_content.sh"
    job.write_text((HERE / "job.sh").read_text().replace("\n", "\n" + variables, 1))
    return job
