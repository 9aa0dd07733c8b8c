"""The options that a program declares with argparse, read from its source."""

import ast
import re
from dataclasses import dataclass, field
from typing import Any

from tfhpc.lint.machine import trees
from tfhpc.lint.machine.sources import Source

# With any of these, the program may take options that we cannot list.
_OPEN_ENDED = (
    r"parse_known|parse_intermixed|add_subparsers|parents ?=|prefix_chars|REMAINDER|sys\.argv"
    r"|\wArgumentParser|\(\S*ArgumentParser\)|jsonargparse|configargparse|simple_parsing"
)
_TAKE_NO_VALUE = r"store_(true|false|const)|append_const|count|help|version|BooleanOptional"


@dataclass
class Declared:
    """One call of add_argument. A setting that is not a literal is kept as its source code."""

    flags: list[str]
    settings: dict[str, Any] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    is_certain: bool = True

    @property
    def is_positional(self) -> bool:
        return not self.flags[0].startswith("-")

    @property
    def name(self) -> str:
        """The attribute that holds its value."""
        flag = next((flag for flag in self.flags if flag.startswith("--")), self.flags[0])
        return self.settings.get("dest") or flag.lstrip("-").replace("-", "_")

    @property
    def takes_one_value(self) -> bool:
        action = self.code.get("action", "'store'")
        return "nargs" not in self.code and action in ("'store'", "'append'")

    @property
    def takes_no_value(self) -> bool:
        return bool(re.search(_TAKE_NO_VALUE, self.code.get("action", "")))


def declared_in(source: Source) -> list[Declared] | None:
    """Return all of the program's options, or None if it may have others."""
    calls = [node for node in ast.walk(source.tree) if isinstance(node, ast.Call)]
    parsers = [call for call in calls if trees.called(call).endswith("ArgumentParser")]
    readings = [call for call in calls if trees.called(call).endswith(".parse_args")]
    if len(parsers) != 1 or len(readings) != 1 or readings[0].args or readings[0].keywords:
        return None
    if re.search(_OPEN_ENDED, source.text) or _is_handed_on(source, parsers[0]):
        return None
    certain = {id(node) for node in source.certain}
    found = [Declared(["-h", "--help"], code={"action": "'help'"})]
    for call in calls:
        if trees.called(call).endswith(".add_argument"):
            flags = [trees.text_of(argument) or "" for argument in call.args]
            if not flags or not all(flags) or not all(keyword.arg for keyword in call.keywords):
                return None
            found.append(_declared(call, flags, id(call) in certain))
    return found


def _declared(call: ast.Call, flags: list[str], is_certain: bool) -> Declared:
    option = Declared(flags, is_certain=is_certain)
    for keyword in call.keywords:
        option.code[str(keyword.arg)] = ast.unparse(keyword.value)
        try:
            option.settings[str(keyword.arg)] = ast.literal_eval(keyword.value)
        except (ValueError, TypeError):
            continue
    if "BooleanOptional" in option.code.get("action", ""):
        option.flags += [f"--no-{flag[2:]}" for flag in flags if flag.startswith("--")]
    return option


def _is_handed_on(source: Source, parser: ast.Call) -> bool:
    """Say whether other code gets the parser or one of its groups, and so may add options."""
    nodes = list(ast.walk(source.tree))
    holders = set()
    is_named = False
    for node in nodes:
        if not isinstance(node, ast.Assign) or not isinstance(node.value, ast.Call):
            continue
        if node.value is parser or trees.called(node.value).endswith("_group"):
            holders |= {ast.unparse(target) for target in node.targets}
            is_named |= node.value is parser
    if not is_named or not all(name.isidentifier() for name in holders):
        return True
    methods = [node.func for node in nodes if isinstance(node, ast.Call)]
    uses = {id(method.value) for method in methods if isinstance(method, ast.Attribute)}
    uses |= {id(node.value) for node in nodes if isinstance(node, ast.Return)}
    returned = {ast.unparse(node) for node in nodes if isinstance(node, ast.Return)}
    is_returned = any(f"return {name}" in returned for name in holders)
    is_read_at_once = re.search(r"\w\(\)\.parse_args\(", source.text)
    if is_returned and not is_read_at_once:
        return True
    return any(
        isinstance(node, ast.Name)
        and node.id in holders
        and isinstance(node.ctx, ast.Load)
        and id(node) not in uses
        for node in nodes
    )
