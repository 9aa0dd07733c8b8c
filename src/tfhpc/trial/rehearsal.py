"""One trial, from its lint to its verdict."""

import os
import time
from collections.abc import Callable

from tfhpc import scheduler
from tfhpc.errors import UserError
from tfhpc.lint.here import lint_here
from tfhpc.sites import Site
from tfhpc.trial import submitting, waste
from tfhpc.trial.evidence import Evidence, Place
from tfhpc.trial.folder import Plan, TrialFolder
from tfhpc.trial.judging import judge
from tfhpc.trial.preparing import prepare
from tfhpc.trial.submitting import LocalTrial, SlurmTrial
from tfhpc.trial.verdict import Problem, Verdict

SURE_HANG_SECONDS = 90  # after which there is no need to wait for the trial's end
# Faults that the rest of the trial would not change.
FINAL_FAULTS = ("nan-loss", "endless-epoch")
Progress = Callable[[str], None]


def rehearse(
    name: str,
    script: str,
    arguments: list[str],
    minutes: float,
    site: Site | None = None,
    confined: bool = True,
    progress: Progress = lambda text: None,
) -> Verdict:
    """Try the script, whose text is `script` and whose file is `name`, from the current folder."""
    asked = scheduler.read_directives(script)
    if asked.heterogeneous or asked.find("clusters", "container", "wrap"):
        raise UserError(
            "A trial cannot rehearse a heterogeneous job, or one with --clusters, --container or"
            " --wrap. Try a copy of the script without it."
        )
    is_local = not submitting.has_slurm()
    if is_local:
        submitting.refuse_a_login_node()
    if problems := _lint(name, script, arguments, site):
        return Verdict("failed", problems=problems, notes=["Lint found this, so nothing was run."])

    plan = Plan(
        script=name,
        arguments=arguments,
        seconds=60 * minutes,
        is_local=is_local,
        is_confined=confined,
        folder=os.path.abspath(asked.get("chdir", ".")),
        variables=submitting.variables_of_the_real_job(name, script, is_local),
    )
    folder = TrialFolder.create()
    prepare(folder, plan, script)
    trial = LocalTrial(folder) if is_local else _submit(folder, plan, script, site)
    try:
        progress(f"Trying {name} {trial.place}, for at most {minutes:g} min. Ctrl-C cancels it.")
        state = _wait(trial, folder, script, progress)
    except BaseException:
        trial.cancel()
        raise
    verdict = judge(Evidence(folder, script, state))
    verdict.log, verdict.job = str(folder.log), trial.id
    folder.remove_all_but_the_log()
    return verdict


def _lint(name: str, script: str, arguments: list[str], site: Site | None) -> list[Problem]:
    lines = script.split("\n")
    problems = []
    for fault in lint_here(script, site, arguments=arguments):
        if fault.level == "error":
            code = lines[fault.line - 1].strip() if 0 < fault.line <= len(lines) else ""
            advice = f"Fix: {fault.fix}" if fault.fix else ""
            message = f"{fault.message} [{fault.rule}]"
            problems.append(Problem("lint", message, [Place(name, fault.line, code)], advice))
    return problems


def _submit(folder: TrialFolder, plan: Plan, script: str, site: Site | None) -> SlurmTrial:
    try:
        return SlurmTrial(folder, plan, script, site)
    except UserError as error:
        folder.remove_all_but_the_log()
        raise UserError(
            f"Slurm did not take the trial: {error}\nOn your own machine, start a practice cluster"
            " first, with `tfhpc cluster up`."
        ) from None


def _wait(
    trial: LocalTrial | SlurmTrial, folder: TrialFolder, script: str, progress: Progress
) -> str:
    """Wait for the trial to end, and return Slurm's last word on it."""
    began = time.monotonic()
    while True:
        state, reason = trial.state()
        if state not in (*scheduler.UNFINISHED, "UNKNOWN"):
            return state
        evidence = Evidence(folder, script)
        progress(_what_is_happening(evidence, reason))
        has_final_fault = any(one["fault"] in FINAL_FAULTS for one in evidence.events("fault"))
        if has_final_fault or _is_surely_hung(evidence):
            folder.write("stop", True)
        # Everyone shares the scheduler, so a long wait asks it less often.
        longest = 15 if state in scheduler.WAITING else 3
        time.sleep(min(longest, 0.3 + (time.monotonic() - began) / 20))


def _is_surely_hung(evidence: Evidence) -> bool:
    last_step = max((fit["time"] for fit in evidence.fits), default=0)
    idle = min(waste.idle_seconds(evidence), time.time() - last_step)
    return idle > max(SURE_HANG_SECONDS, evidence.plan.seconds / 3)


def _what_is_happening(evidence: Evidence, reason: str) -> str:
    if not evidence.began:
        return f"Waiting in the queue ({reason})" if reason not in ("", "None") else "Starting"
    if evidence.ended:
        return "Deleting what the trial wrote"
    if running := [fit for fit in evidence.fits if fit["state"] == "running"]:
        return f"Training, at step {running[-1]['training']['steps'] + 1}"
    places = waste.where_it_stopped(evidence)
    return f"Running {places[0]}" if places else "Running"
