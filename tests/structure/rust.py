"""Reads a crate's modules, and follows each path in them to the file that defines its item.

Code under `#[cfg(test)]` is left out. Method calls are not followed: that would take types.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from structure.circles import Import, ModulePath

TOKEN = re.compile(
    r"""(?P<skipped> //[^\n]* | /\*.*?\*/
                   | [bc]?r(?P<fence>\#*)".*?"(?P=fence) | [bc]?"(?:\\.|[^"\\])*"
                   | b?'(?:\\.[^']*|[^'\\])' | '\w+ )
        | (?:r\#)?(?P<token> \w+ | :: | \S )""",
    re.VERBOSE | re.DOTALL,
)
DEFINING = {"const", "enum", "fn", "static", "struct", "trait", "type", "union"}
TEST_ONLY = ["#", "[", "cfg", "(", "test", ")", "]"]
NESTING = {"{": 1, "(": 1, "[": 1, "}": -1, ")": -1, "]": -1}

ItemPath = tuple[str, ...]


class Tokens:
    """A file's words and punctuation, without comments, literals and lifetimes."""

    def __init__(self, file: Path) -> None:
        self.text = file.read_text(encoding="utf-8")
        self.matches = [match for match in TOKEN.finditer(self.text) if match["token"]]
        self.words = [match["token"] for match in self.matches]
        self.position = 0

    def peek(self, ahead: int = 0) -> str:
        at = self.position + ahead
        return self.words[at] if 0 <= at < len(self.words) else ""

    def take(self) -> str:
        self.position += 1
        return self.peek(-1)

    def take_if(self, *words: str) -> bool:
        found = tuple(self.words[self.position : self.position + len(words)]) == words
        self.position += len(words) * found
        return found

    def line(self) -> int:
        return self.text.count("\n", 0, self.matches[self.position - 1].start()) + 1

    def skip_item(self) -> None:
        """Passes an item, a statement or a field, but not the bracket that encloses it."""
        depth = 0
        while self.peek() and depth + NESTING.get(self.peek(), 0) >= 0:
            word = self.take()
            depth += NESTING.get(word, 0)
            if depth == 0 and word in ";,}":
                return


@dataclass(eq=False)
class Module:
    """A module. An inline one has the `path` of the file that holds it."""

    file: Path
    path: ModulePath
    parent: "Module | None"
    children: dict[str, "Module"] = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)
    macros: set[str] = field(default_factory=set)
    imported: dict[str, list[ItemPath]] = field(default_factory=dict)
    globs: list[ItemPath] = field(default_factory=list)
    mentions: list[tuple[ItemPath, int]] = field(default_factory=list)

    def all(self) -> Iterator["Module"]:
        yield self
        for child in self.children.values():
            yield from child.all()


def imports(root_file: Path, base: Path) -> Iterator[Import]:
    """The imports within the crate that starts at `root_file`, with files named from `base`."""
    root = Module(root_file, (), None)
    parse(root, Tokens(root_file), root_file.parent)
    for module in root.all():
        for path, line in module.mentions:
            for target, _ in resolve(module, path, frozenset()):
                where, there = module.file.relative_to(base), target.file.relative_to(base)
                yield Import(
                    module.path, target.path, f"{where}:{line} {'::'.join(path)} ({there})"
                )


def hidden_items(file: Path) -> list[int]:
    """The lines that say `doc(hidden)`."""
    tokens, lines = Tokens(file), []
    while tokens.peek():
        if tokens.take() == "doc" and tokens.take_if("(", "hidden"):
            lines.append(tokens.line())
    return lines


def parse(module: Module, tokens: Tokens, folder: Path) -> None:
    """Reads to the end of the file, or of an inline module."""
    depth = 0
    while tokens.peek() and depth >= 0:
        if tokens.take_if(*TEST_ONLY):
            tokens.skip_item()
            continue
        if tokens.take_if("pub", "(", "in"):
            while tokens.take() not in (")", ""):
                pass
        before, word = tokens.peek(-1), tokens.take()
        depth += NESTING.get(word, 0)
        if word == "mod" and tokens.peek(1) in (";", "{"):
            parse_child(module, tokens, folder)
        elif word == "use" and tokens.peek() != "<":
            parse_use(module, tokens, ())
        elif word == "macro_rules":
            module.macros.add(tokens.peek(1))
        elif word in DEFINING and depth == 0:
            module.defined.add(tokens.peek(1 if tokens.peek() == "mut" else 0))
        elif tokens.peek() == "::" and before != "::":
            path = [word]
            while tokens.peek() == "::" and tokens.peek(1).isidentifier():
                tokens.take()
                path.append(tokens.take())
            module.mentions.append((tuple(path), tokens.line()))


def parse_child(module: Module, tokens: Tokens, folder: Path) -> None:
    name = tokens.take()
    if tokens.take() == "{":
        child = Module(module.file, module.path, module)
    else:
        file = folder / f"{name}.rs"
        child = Module(
            file if file.exists() else folder / name / "mod.rs", (*module.path, name), module
        )
        tokens = Tokens(child.file)
    module.children[name] = child
    parse(child, tokens, folder / name)


def parse_use(module: Module, tokens: Tokens, path: ItemPath) -> None:
    tokens.take_if("$")
    word = tokens.take()
    if word == "{":
        while not tokens.take_if("}"):
            parse_use(module, tokens, path)
            tokens.take_if(",")
    elif word == "::" or tokens.take_if("::"):
        parse_use(module, tokens, (*path, word))
    else:
        if word == "*":
            module.globs.append(path)
        else:
            path = path if word == "self" and path else (*path, word)
            name = tokens.take() if tokens.take_if("as") else path[-1]
            module.imported.setdefault(name, []).append(path)
        module.mentions.append((path, tokens.line()))


# What a name means: the module that defines it, and whether it is that module itself.
Meaning = tuple[Module, bool]
Pending = frozenset[tuple[Module, str]]


def resolve(module: Module, path: ItemPath, pending: Pending) -> list[Meaning]:
    """What `path` means in `module`: nothing if it is another crate's."""
    meanings = [(module, True)]
    for index, name in enumerate(path):
        scopes = [scope for scope, is_module in meanings if is_module]
        if not scopes:
            break
        meanings = [found for scope in scopes for found in look_up(scope, name, pending)]
        if index > 0 and not meanings and name not in scopes[0].imported:
            # Only a macro can have defined it.
            return [(scopes[0], False)]
    return meanings


def look_up(module: Module, name: str, pending: Pending) -> list[Meaning]:
    """A name can mean two things at once, such as a module and a function."""
    if name == "crate":
        return look_up(module.parent, name, pending) if module.parent else [(module, True)]
    if name in ("self", "super"):
        return [(module if name == "self" else module.parent or module, True)]
    meanings = [(module.children[name], True)] if name in module.children else []
    if name in module.defined:
        meanings.append((module, False))
    # An exported macro is named from the crate's root, wherever it is defined.
    holders = [module] if module.parent else module.all()
    meanings += [(holder, False) for holder in holders if name in holder.macros]
    if (module, name) not in pending:
        pending |= {(module, name)}
        for path in module.imported.get(name, ()):
            meanings += resolve(module, path, pending)
        if not meanings and name not in module.imported:
            for path in module.globs:
                for scope, is_module in resolve(module, path, pending):
                    meanings += look_up(scope, name, pending) if is_module else []
    return meanings
