"""The commands, assignments and variables of a script, as tree-sitter's bash grammar finds them."""

import re
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BRANCHES = {"if_statement", "case_statement", "function_definition"}
_LOOPS = {"for_statement", "c_style_for_statement", "while_statement"}
_CAPTURES = {"command_substitution", "process_substitution"}
_LONGEST_VALUE = 10_000  # A=$A$A, line after line, must not fill the memory


@dataclass(frozen=True)
class Command:
    line: int
    text: str
    words: list[str]  # unquoted, with known variables filled in. A quoted dollar is written \$
    within: frozenset[str]  # the grammar's names for what encloses it, and "&" and "stdin"

    @property
    def name(self) -> str:
        return self.words[0].rpartition("/")[2]

    @property
    def one_line(self) -> str:
        return re.sub(r"\s*\\\n\s*", " ", self.text)

    @property
    def background(self) -> bool:
        return "&" in self.within

    @property
    def captured(self) -> bool:
        return bool(self.within & _CAPTURES)

    @property
    def conditional(self) -> bool:
        return bool(self.within & (_BRANCHES | {"||"}))

    @property
    def repeated(self) -> bool:
        return bool(self.within & _LOOPS)


@dataclass(frozen=True)
class Assignment:
    line: int
    name: str
    value: str
    conditional: bool
    items: int | None = None  # the length of an array that is written out in full
    prefix: bool = False  # as in NAME=value command


@dataclass(frozen=True)
class Use:
    line: int
    name: str
    guarded: bool  # it has a default, or stands in a test or a branch


@dataclass(frozen=True)
class Output:
    """A file that a redirection writes."""

    line: int
    path: str


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    comments: dict[int, str] = field(default_factory=dict)
    functions: dict[str, str] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)

    def named(self, *names: str) -> list[Command]:
        return [command for command in self.commands if command.name in names]

    def assigned(self, name: str) -> list[Assignment]:
        return [assignment for assignment in self.assignments if assignment.name == name]


def parse(text: str) -> Script:
    script = Script()
    root = Parser(Language(tree_sitter_bash.language())).parse(text.encode()).root_node
    stack: list[tuple[Node, frozenset[str]]] = [(root, frozenset())]
    while stack:
        node, within = stack.pop()
        _note(node, within, script)
        children = node.children
        for index in reversed(range(len(children))):
            if children[index].is_named:
                stack.append((children[index], within | _marks(node, children, index)))
    return script


def _marks(parent: Node, children: list[Node], index: int) -> set[str]:
    marks = {parent.type}
    if index + 1 < len(children) and children[index + 1].type == "&":
        marks.add("&")
    if any(child.type == "||" for child in children[max(index - 1, 0) : index]):
        marks.add("||")
    if parent.type == "pipeline" and index:
        marks.add("stdin")
    if parent.type == "redirected_statement" and any(_text(c)[:1] == "<" for c in children[1:]):
        marks.add("stdin")
    return marks


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _note(node: Node, within: frozenset[str], script: Script) -> None:
    line, text = node.start_point[0] + 1, _text(node)
    name = _text(node.child_by_field_name("name"))
    if node.type == "comment":
        script.comments[line] = text
    elif node.type == "function_definition":
        script.functions[name] = text
    elif node.type in ("command", "unset_command"):
        if any(child.type == "herestring_redirect" for child in node.children):
            within |= {"stdin"}
        if words := _words(node, script.values):
            script.commands.append(Command(line, text, words, within))
    elif node.type == "variable_assignment":
        _assign(node, name, within, script)
    elif node.type == "file_redirect" and ">" in text:
        if target := node.child_by_field_name("destination"):
            script.outputs.append(Output(line, _value(target, script.values)))
    elif node.type == "for_statement":
        script.values.pop(_text(node.child_by_field_name("variable")), None)
    elif node.type in ("simple_expansion", "expansion") and (used := re.search(r"\w+", text)):
        has_default = re.match(r"\$\{\w+:?[-=+?]", text) or "expansion" in within
        guarded = bool(has_default or within & (_BRANCHES | {"test_command"}))
        script.uses.append(Use(line, used[0], guarded))


def _assign(node: Node, name: str, within: frozenset[str], script: Script) -> None:
    right = node.child_by_field_name("value")
    value, items = _value(right, script.values) if right else "", None
    if right and right.type == "array":
        words = [child for child in right.named_children if child.type != "comment"]
        value = " ".join(_value(word, script.values) for word in words)
        items = None if re.search(r"[$`*?{\[]", _text(right)) else len(words)
    conditional = bool(within & (_BRANCHES | _LOOPS | {"list"}))
    prefix = node.parent is not None and node.parent.type == "command"
    partial = "[" in name or _text(node).startswith(f"{name}+=")
    name = name.partition("[")[0]
    line = node.start_point[0] + 1
    script.assignments.append(Assignment(line, name, value, conditional or partial, items, prefix))
    if conditional or partial or len(value) > _LONGEST_VALUE:
        script.values.pop(name, None)
    elif not prefix:
        script.values[name] = value


def _words(command: Node, values: dict[str, str]) -> list[str]:
    words = []
    for child in command.children:
        if child.type == "variable_assignment" or child.type.endswith(("redirect", "comment")):
            continue
        value = _value(child, values)
        is_split = re.fullmatch(r'\$\w+|\$\{\w+\}|"?\$\{\w+\[@\]\}"?', _text(child))
        words += value.split() if is_split and "$(" not in value[:2] else [value]
    return words


def _value(node: Node, values: dict[str, str]) -> str:
    text = _text(node)
    if node.type == "raw_string":
        return text[1:-1].replace("$", "\\$")
    if node.type in ("command_name", "concatenation"):
        return "".join(_value(child, values) for child in node.children)
    if node.type == "string":
        text = text[1:-1].replace("\\\n", " ")
    variable = r"(?<!\\)\$(?:(\w+)|\{(\w+)(?:\[@\])?\})"
    return re.sub(variable, lambda match: values.get(match[1] or match[2], match[0]), text)
