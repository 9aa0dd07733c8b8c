"""The first line, and directives that Slurm refuses or never reads."""

import difflib
import re
from collections.abc import Iterator

from tfhpc.lint.faults import Fault, advice, error
from tfhpc.lint.job import Job
from tfhpc.lint.syntax import read_as_meant

_SHELLS = r"(ba|z|k|c|tc|da|fi)?sh"


def file_format(job: Job) -> Iterator[Fault]:
    if job.raw.startswith("\ufeff"):
        message = "sbatch refuses the invisible byte order mark that the editor put before #!."
        yield error(1, "file-format", message, r"sed -i '1s/^\xef\xbb\xbf//' SCRIPT")
    if "\r\n" in job.raw:
        line = job.raw.partition("\r\n")[0].count("\n") + 1
        message = "sbatch refuses Windows line endings. Convert the file."
        yield error(line, "file-format", message, r"sed -i 's/\r$//' SCRIPT")
    elif "\r" in job.raw and "\n" not in job.raw:
        message = "These old Mac line endings make the script one long line. Convert the file."
        yield error(1, "file-format", message, r"sed -i 's/\r/\n/g' SCRIPT")


def first_line(job: Job) -> Iterator[Fault]:
    line = job.lines[0]
    path, *arguments = line[2:].split() or [""]
    if not line.startswith("#!"):
        message = "sbatch refuses a script unless its very first characters are #!."
        yield error(1, "first-line", message, "#!/bin/bash")
    elif not path.startswith("/") or not _is_interpreter(path):
        message = f"There is no interpreter {path!r}, so the job fails as it starts."
        yield error(1, "first-line", message, "#!/bin/bash")
    elif "#SBATCH" in line or (len(arguments) > 1 and re.fullmatch(rf".*/{_SHELLS}", path)):
        message = "All that follows the interpreter is passed as one option, which bash refuses."
        yield error(1, "first-line", message, f"#!{path}")
    elif path.endswith("/sh") and (uses := job.script.named("source", "module", "conda")):
        message = f"Where sh is not bash, it cannot run `{uses[0].name}` (line {uses[0].line})."
        yield advice(1, "first-line", message, "#!/bin/bash -l")


def _is_interpreter(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    if re.fullmatch(rf"{_SHELLS}|env", name):
        return folder.endswith("/bin") and folder != "/user/bin" and path != "/bin/usr/env"
    return bool(name) and not difflib.get_close_matches(name, ["bash", "bin"], cutoff=0.7)


def refused(job: Job) -> Iterator[Fault]:
    yield from job.syntax_faults


def ignored(job: Job) -> Iterator[Fault]:
    obeyed = {(option.name, option.value) for option in job.asked.options}
    for number, line in enumerate(job.lines, 1):
        is_code = number in job.script.comments or number <= job.asked.end
        found = re.match(r"(\s*)([#!$][#! \t]*|)([A-Za-z]{4,8})\s+(-.*)", line)
        if not (found and is_code and _is_like_sbatch(found[3])):
            continue
        indent, marks, word, rest = found.groups()
        fix = f"#SBATCH {rest}"
        directives, _ = read_as_meant(fix)
        meant = {(option.name, option.value) for option in directives.options}
        if (marks, word) == ("#", "SBATCH") and number > job.asked.end:
            first = job.source_line(job.asked.end)[:40] or "an invisible character"
            message = (
                f"Slurm ignores this line: it stops reading at the first command, on line "
                f"{job.asked.end} ({first}). Move it above that."
            )
            yield error(number, "ignored-directive", message, fix, sure=not meant <= obeyed)
        elif (marks, word) == ("#", "SBATCH") and indent:
            message = "Slurm ignores an #SBATCH line that is indented."
            yield error(number, "ignored-directive", message, fix)
        elif marks in ("", "#", "$") and word not in ("SBATCH", "SLURM", "sbatch"):
            yield error(number, "ignored-directive", f"Slurm reads #SBATCH, not {word}.", fix)
        elif marks + word in ("SBATCH", "$SBATCH", "#sbatch") and not re.search(r"\.s\w+$", rest):
            message = f"Slurm reads #SBATCH, not {marks}{word}."
            yield error(number, "ignored-directive", message, fix)
        elif marks.rstrip() == "#" != marks and word == "SBATCH":
            # This is also how people switch a line off.
            if {name for name, _ in meant} & {name for name, _ in obeyed}:
                continue
            message = "With a space after the #, this is a comment, and Slurm ignores it."
            yield error(number, "ignored-directive", message, fix, sure=not obeyed)


def run_together(job: Job) -> Iterator[Fault]:
    for number, line in enumerate(job.lines[: job.asked.end - 1], 1):
        if found := re.match(r"#SBATCH[^#]+(#SBATCH +-.*)", line):
            message = "A second #SBATCH on a line is a comment. Give it its own line."
            yield error(number, "ignored-directive", message, found[1])


def _is_like_sbatch(word: str) -> bool:
    letters = word.upper()
    similar = difflib.SequenceMatcher(None, letters, "SBATCH").ratio() > 0.8
    return (similar and word.isupper()) or letters == "SBATCH"


def other_scheduler(job: Job) -> Iterator[Fault]:
    for number, line in enumerate(job.lines[: job.asked.end], 1):
        if found := re.match(r"#(\$|PBS|BSUB) +-", line):
            reads = "ignores" if found[1] == "$" else "reads only some"
            message = f"Slurm {reads} #{found[1]} lines, which are another scheduler's."
            sure = found[1] == "$" and not job.asked.options
            yield error(number, "other-scheduler", f"{message} Use #SBATCH lines.", sure=sure)
            return


RULES = [file_format, first_line, refused, ignored, run_together, other_scheduler]
