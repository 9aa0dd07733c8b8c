"""Writes src/tfhpc/explain/words.txt: the words that a request for help may quote from a log.

They are the words of error messages: those that Python and the installed libraries raise, those
of bash, Slurm and the C library, and those in tfhpc's own table of failures. Run it in the full
environment after adding failures, and read the difference before you commit it.
"""

import os
import re
import shutil
import sysconfig
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tfhpc.explain import redaction

EXPLAIN = Path(redaction.__file__).parent
LIBRARIES = ("tensorflow/python", "keras", "keras_hub", "numpy", "scipy", "PIL", "h5py", "urllib3")
PROGRAMS = ("bash", "sbatch", "srun", "python3")
# Libraries seldom need these, but a researcher's own messages, folders and scripts do.
OF_RESEARCH = """
    accuracy analysis anaconda3 calibrated calibration checkpoints cluster conda data datasets
    diverged envs experiment flowers gpfs happened home images instrument labels logs lustre
    measurement miniconda3 miniforge3 models nan odd opt outputs patient project projects results
    runs sample sampler scan scratch scripts sensor simulation site something src strange tmp usr
    venv went work workbook wrong
    a100 csv err errexit gpu0 h100 h5 jpg lib64 lr nounset npy npz pipefail png python3 tif tsv txt
    spool v100
"""
# The commonest passwords that are also ordinary words.
NEVER = {"admin", "administrator", "guest", "hello", "letmein", "master", "monkey", "welcome"}

_RAISED = re.compile(r"\b(?:raise [\w.]+|warn|error)\(((?:\s*[fr]?([\"']).*\2)+)")
_SENTENCE = re.compile(rb"[A-Za-z%][ -~]* [a-z]+ [a-z]+ [ -~]*")
_WORD = re.compile(r"(?<![\w%\\])[A-Za-z]{1,20}(?:\d{1,2}[dD]?)?(?![A-Za-z\d])")


def raised_messages() -> Iterator[str]:
    standard = Path(sysconfig.get_path("stdlib"))
    installed = Path(sysconfig.get_path("purelib"))
    paths = [*standard.glob("*.py"), *standard.glob("*/*.py")]
    for library in LIBRARIES:
        paths += (installed / library).rglob("*.py")
    for path in paths:
        if "test" not in path.name:
            for match in _RAISED.finditer(path.read_text(encoding="utf-8", errors="replace")):
                yield re.sub(r"\{[^}]*\}", " ", match[1])


def compiled_messages() -> Iterator[str]:
    for program in PROGRAMS:
        content = Path(shutil.which(program) or program).read_bytes()
        for text in re.findall(rb"[ -~]{12,120}(?=[\0\n])", content):
            if _SENTENCE.fullmatch(text):
                yield text.decode()


def words_in(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text.replace("_", " "))]


def main() -> None:
    counts: Counter[str] = Counter()
    for message in {*raised_messages(), *compiled_messages()}:
        counts.update(set(words_in(message)))
    words = {word for word, count in counts.items() if count > 1}
    for path in [*EXPLAIN.glob("failures/*.toml"), EXPLAIN / "signs.toml"]:
        words.update(words_in(path.read_text(encoding="utf-8")))
    for number in range(1, 130):
        words.update(words_in(os.strerror(number)))
    words.update(OF_RESEARCH.split())
    listed = textwrap.fill(" ".join(sorted(words - NEVER)), 100)
    (EXPLAIN / "words.txt").write_text(f"{listed}\n", encoding="ascii")


if __name__ == "__main__":
    main()
