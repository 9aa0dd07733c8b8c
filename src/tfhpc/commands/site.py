"""tfhpc site detect --out FILE | check SITE"""

import argparse
import grp
import os
import pwd
import shlex
from dataclasses import replace
from pathlib import Path

from tfhpc import files, sites
from tfhpc.errors import UserError
from tfhpc.scheduler.survey import Survey, survey
from tfhpc.sites.detect import draft, proof, scheduler, software
from tfhpc.sites.keys import checked
from tfhpc.sites.profile import parse

MOST_ROUNDS = 5  # of mending a draft: a kind of job can be refused for one reason after another


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    detect = actions.add_parser("detect", help="draft a profile, on a login node")
    detect.add_argument("--out", type=Path, required=True, metavar="FILE", help="as site.toml")
    detect.add_argument("--force", action="store_true", help="replace FILE if it exists")
    check = actions.add_parser("check", help="ask Slurm about every script, submitting nothing")
    check.add_argument("site", metavar="SITE", help="a profile's name or path")
    for action in (detect, check):
        action.add_argument("--account", help="the account to charge")


def run(args: argparse.Namespace) -> int:
    if args.action == "detect":
        return _detect(args.out.expanduser(), args.account or "", args.force)
    site = sites.load(args.site, args.account)
    if site.needs_account and not site.job(gpus=1).account:
        raise UserError(f"Every job on {site.title} needs an account. Add --account ACCOUNT.")
    found = _survey()
    return _report(proof.refusals(site, found), found, args.site)


def _detect(out: Path, account: str, force: bool) -> int:
    _refuse_to_replace(out, force)
    found, modules = _survey(), software.modules()
    entries = [
        *scheduler.entries(found, _groups(), checked("account", account, "Command line")),
        *software.entries(modules),
    ]
    remarks = [f"Accounts and QOS were not read: {found.unread}."] if found.unread else []
    if not any(entry.key == "setup" for entry in entries):
        remarks.append(
            "No module offers TensorFlow 2.18 or later, Python 3.11 or 3.12, or conda. If one "
            "shows only after another is loaded, put both in setup."
            if modules
            else "`module` lists nothing here, so there is no setup."
        )
    for rounds_left in reversed(range(MOST_ROUNDS + 1)):
        text = draft.toml(entries, remarks)
        refusals = proof.refusals(parse(text, out), found)
        mended = [
            replace(refusal.remedy, why=f"without it, Slurm said: {refusal.reason}")
            for refusal in refusals
            if refusal.remedy and not (account and refusal.remedy.key == "account")
        ]
        if not (mended and rounds_left):
            break
        entries += mended
    _refuse_to_replace(out, force)  # again, since asking Slurm takes a while
    files.write(out, text.encode())

    print(f"Wrote {out}.", *remarks, sep="\n")
    print("Check these guesses against the cluster's documentation:")
    for entry in draft.latest(entries):
        if entry.is_guess:
            print(f"  {entry}: {entry.why}")
    return _report(refusals, found, str(out))


def _refuse_to_replace(out: Path, force: bool) -> None:
    if out.is_dir():
        raise UserError(f"{out} is a folder. Name a file, such as {out / 'site.toml'}.")
    if os.path.lexists(out) and not force:
        raise UserError(f"{out} exists, and was left as it is. Name a new file, or add --force.")


def _survey() -> Survey:
    return survey(pwd.getpwuid(os.getuid()).pw_name)


def _groups() -> list[str]:
    names = []
    for number in {os.getgid(), *os.getgroups()}:
        try:
            names.append(grp.getgrgid(number).gr_name)
        except KeyError:
            names.append(str(number))
    return names


def _report(refusals: list[proof.Refusal], found: Survey, profile: str) -> int:
    if overriding := sorted(name for name in os.environ if name.startswith("SBATCH_")):
        print(f"Your shell sets {', '.join(overriding)}, which Slurm obeys before the profile.")
    for refusal in refusals:
        names = ", ".join(trial.name for trial in refusal.trials)
        print(f"Slurm refuses {names}: {refusal.reason}\n  {proof.advice(refusal, found)}")
    if refusals and profile.lower() in sites.shipped():
        print("For a profile that fits this cluster, run: tfhpc site detect --out FILE")
    elif refusals:
        print(f"Edit the profile, then run: tfhpc site check {shlex.quote(profile)}")
    else:
        scripts = len(proof.trials()) - 1
        print(
            f"Slurm accepts all {scripts} job scripts and {proof.JUPYTER}. Nothing was submitted."
        )
    return 1 if refusals else 0
