"""Finds and reads a site profile. reference/profiles.md describes the keys."""

from dataclasses import replace
from pathlib import Path

import tomllib

from tfhpc.errors import UserError, refuse_newer
from tfhpc.paths import ROOT
from tfhpc.sites.keys import checked, checked_table, nearest
from tfhpc.sites.settings import Site

FORMAT = 2


def shipped() -> list[str]:
    """The names of the profiles in sites/, the default first."""
    names = sorted(path.stem for path in (ROOT / "sites").glob("*.toml"))
    return sorted(names, key=lambda name: name != "generic")


def load(
    name_or_path: str | Path = "generic", account: str | None = None, reservation: str | None = None
) -> Site:
    """A shipped profile or the user's own. An account or reservation replaces the profile's."""
    path = _find(str(name_or_path))
    try:
        site = parse(path.read_text(encoding="utf-8-sig"), path)
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    site = replace(site, reference=reference(str(name_or_path)))
    if reservation is not None:
        site = replace(site, reservation=checked("reservation", reservation, "Command line"))
    if account is not None:
        site = _under(site, checked("account", account, "Command line"))
    return site


def parse(text: str, path: Path) -> Site:
    """The profile in `text`, which messages call `path`."""
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f'{path} is not valid TOML: {error}. Write each key once, as key = "text", '
            "with straight quotes."
        ) from None
    version = table.pop("format", None)
    if type(version) is not int or version < 1:
        raise UserError(f"{path} needs the line `format = {FORMAT}` at its top.")
    refuse_newer(path, version, FORMAT)
    site = Site(path.stem, **checked_table(table, path, version))
    for job in site.jobs():
        _refuse_contradictions(job, path)
    cpu, gpu = site.job(), site.job(1)
    # Whoever reads only the keys of format 1 gets the answer for the usual job of each kind.
    return replace(
        site,
        cpu_partition=cpu.partition,
        gpu_partition=gpu.partition,
        gpu_constraint=gpu.constraint,
        gpu_type=gpu.gpu_type,
        gpu_request=gpu.gpu_request,
        gpus_per_node=gpu.gpus_per_node,
    )


def _under(site: Site, account: str) -> Site:
    """Another account replaces those of the sections too. Its suffixes still apply."""
    if account == site.account:
        return site
    for suffix in filter(None, (job.account_suffix for job in site.jobs())):
        account = account.removesuffix(suffix)
    kinds = {
        kind: {key: value for key, value in section.items() if key != "account"}
        for kind, section in site.kinds.items()
    }
    return replace(site, account=account, kinds=kinds)


def _refuse_contradictions(job: Site, path: Path) -> None:
    if job.gpu_request == "none" and job.gpu_type:
        raise UserError(f'{path}: with gpu_request = "none" no gpu_type is sent. Remove one.')
    if job.allows_mem and any(option.startswith("--mem-per-") for option in job.sbatch):
        raise UserError(f"{path}: Slurm takes one memory option. Add allows_mem = false.")
    for least, most in [
        ("min_cpus", "max_cpus"),
        ("cpus_per_gpu", "max_cpus"),
        ("min_gpus", "gpus_per_node"),
        ("min_minutes", "max_minutes"),
    ]:
        if 0 < getattr(job, most) < getattr(job, least):
            raise UserError(f"{path}: {least} is more than {most}. Change one.")


def reference(name_or_path: str) -> str:
    """How to name this profile from any folder, and after an update has moved the lesson."""
    is_shipped = name_or_path.lower() in shipped()
    return name_or_path.lower() if is_shipped else str(_find(name_or_path).resolve())


def _find(name_or_path: str) -> Path:
    if name_or_path.lower() in shipped():
        return ROOT / "sites" / f"{name_or_path.lower()}.toml"
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise UserError(
            f"There is no site profile {name_or_path!r}.{nearest(name_or_path, shipped())} "
            f"Give the path of a .toml file, or one of: {', '.join(shipped())}."
        )
    return path
