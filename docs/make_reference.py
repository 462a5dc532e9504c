"""Write docs/reference.md from the docstrings: `python docs/make_reference.py`.

What a package lists in `__all__` is public. griffe reads the source without importing it, so that the page is
the same under any Python and any version of a library.
"""

import re
from functools import cache
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/reference.md"

# In the order in which a reader needs them. Any other package with an `__all__` follows.
FIRST = ["formats", "rating", "themes", "cautions", "compose", "report", "attempts", "server", "engines"]

# Of these classes, only some members are public.
PUBLIC_MEMBERS = {
    "Record": "source line id fen moves columns pgn puzzle error warnings rule position cause column",
    "Service": "__init__",
    "Rescaler": "load save __call__",
}

INTRODUCTION = """\
# Python reference

These names are public, at the paths shown. A program that follows a release's docs keeps working in later
releases, but for the few changes whose upgrade steps are in [the changelog](../CHANGELOG.md). Anything that
the docs do not show may change. What users stored with a release
[opens in every later one](safety.md#stored-formats).

`python docs/make_reference.py` writes this page from the docstrings.
"""

UNDOCUMENTED = "This has no docstring."


@cache
def public():
    """Each module with its public names and what they stand for. A name stands at its shortest path only."""
    root = griffe.load("chessdiff", search_paths=[ROOT / "src"], allow_inspection=False)
    others = sorted(name for name, member in root.members.items() if not member.is_alias and member.is_module)
    found, seen = [], set()
    for module in [root, *(root[name] for name in dict.fromkeys([*FIRST, *others]))]:
        members = [module[str(name)] for name in module.exports or ()]
        targets = {member.name: member.final_target if member.is_alias else member for member in members}
        if names := {name: target for name, target in targets.items() if target.path not in seen}:
            found.append((module, dict(sorted(names.items(), key=lambda item: _place(item[1])))))
            seen.update(target.path for target in names.values())
    return found


def _place(thing):
    """Names stay together as in their source files, and the errors come last."""
    return thing.module.name == "errors", thing.module.path, thing.lineno


def _signature(name, thing):
    if thing.is_class:
        return f"class {name}({', '.join(map(str, thing.bases))})" if thing.bases else name
    if thing.is_attribute:
        return f"{name}: {thing.annotation}" if thing.annotation else name
    call = re.sub(r"^\((self|cls)\b(, )?", "(", thing.signature(return_type=True, name="_")[1:])
    return f"{name}{call}".removesuffix(" -> None")


def _paragraphs(thing):
    text = thing.docstring.value if thing.docstring else ""
    return [" ".join(part.split()).replace("``", "`") for part in text.split("\n\n") if part]


def _members(owner):
    """A class's public fields and methods, with those that it inherits from ours."""
    members = {name: one for base in [*reversed(owner.mro()), owner] for name, one in base.members.items()}
    if owner.name in PUBLIC_MEMBERS:
        return [members[name] for name in PUBLIC_MEMBERS[owner.name].split()]
    return [member for member in members.values() if _is_shown(member)]


def _is_shown(member):
    if member.name.startswith("_"):  # a dataclass's constructor has no line, and only repeats its fields
        return member.name in ("__init__", "__call__") and bool(member.lineno)
    return not (member.is_attribute and member.source.lstrip().startswith("self.") and not member.annotation)


def _bullet(owner, member):
    name = f"{owner}.{member.name}" if "classmethod" in member.labels else member.name
    signature = f"- `{_signature(owner if name == '__init__' else name, member)}`"
    return f"{signature}: {' '.join(_paragraphs(member))}" if member.docstring else signature


def _entry(module, name, thing):
    yield f"### `{module.path}.{name}`"
    if (signature := _signature(name, thing)) != name:
        yield f"`{signature}`"
    yield from _paragraphs(thing) or [UNDOCUMENTED]
    if thing.is_class and (members := _members(thing)):
        yield "\n".join(_bullet(name, member) for member in members)


def page():
    """The page's text."""
    blocks = [" · ".join(f"[{module.name}](#{module.path.replace('.', '')})" for module, _ in public())]
    for module, names in public():
        blocks += [f"## {module.path}", *_paragraphs(module)[:1]]
        blocks += [block for name, thing in names.items() for block in _entry(module, name, thing)]
    return INTRODUCTION + "\n" + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
