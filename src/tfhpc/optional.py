"""In a notebook, passing over a cell that needs a package which is absent or too old.

It says so and the rest goes on, where an error would stop Run All. With the locked versions,
nothing here is switched on.
"""

import re
import symtable
from contextlib import suppress
from importlib import metadata, util
from typing import Any

SKIPPED = "Skipped: this cell needs"
_PACKAGES = {  # each module, and what else a cell may say that needs it
    "keras_hub": "",
    "ai_edge_litert": "",
    "line_profiler": "",
    "tensorboard": r"callbacks\.TensorBoard\(",
    "tensorflow_text": "BertTokenizer",
    "tf_keras": "",
}
# What a cell says, and the first release that can do it.
_NEWER = {r'format="litert"': ("Keras", 3, 13), r'path\("minilm"\)': ("keras-hub", 0, 30)}


def lacking() -> dict[str, str]:
    """Return what this environment lacks, by the pattern that finds a cell which needs it."""
    found = {}
    for module, other_sign in _PACKAGES.items():
        if not util.find_spec(module):
            pattern = rf"(?m)^\s*(import|from) {module}\b"
            if other_sign:
                pattern += f"|{other_sign}"
            found[pattern] = f"the package {module.replace('_', '-')}, which is not installed"
    for pattern, (package, major, minor) in _NEWER.items():
        with suppress(metadata.PackageNotFoundError):
            version = metadata.version(package)
            if tuple(map(int, version.split(".")[:2])) < (major, minor):
                found[pattern] = f"{package} {major}.{minor} or newer, and this is {version}"
    return found


def watch(shell: Any) -> None:
    """Make an IPython shell pass over each cell that needs what is lacking."""
    needs = lacking() if shell else {}
    if not needs:
        return
    never_made: dict[str, str] = {}  # the names of skipped cells, with their reason

    def transform(lines: list[str]) -> list[str]:
        code = "".join(lines)
        defined, used = cell_names(code)
        reasons = [reason for pattern, reason in needs.items() if re.search(pattern, code)]
        undefined = sorted(used - shell.user_ns.keys())
        reasons += [never_made[name] for name in undefined if name in never_made]
        if not reasons:
            return lines
        never_made.update(dict.fromkeys(defined, reasons[0]))
        message = f"{SKIPPED} {reasons[0]}. Its result is on the episode's web page."
        return [f"print({message!r})\n"]

    shell.input_transformers_post.append(transform)


def cell_names(code: str) -> tuple[set[str], set[str]]:
    """Return the names that a cell defines, and those that it takes from other cells."""
    defined, used = set(), set()
    with suppress(SyntaxError):
        tables = [symtable.symtable(code, "cell", "exec")]
        for table in tables:
            tables += table.get_children()
            for symbol in table.get_symbols():
                if table is tables[0] and (symbol.is_assigned() or symbol.is_imported()):
                    defined.add(symbol.get_name())
                elif symbol.is_global() and symbol.is_referenced():
                    used.add(symbol.get_name())
    return defined, used - defined
