"""Reads one YAML file, of the inventory or a recipe, remembering the line of each key."""

import re
from pathlib import Path
from typing import Any

import yaml

from sparkwright.errors import BadInput

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000  # with aliases expanded, as MAX_BYTES is too
# What PyYAML quotes in its complaints can be a password. One character, or a name such as <block end>, is not.
QUOTED = re.compile(r""" (['"])(?!(?:\\?.|<[\w ]+>)\1).*""")


class Located(dict[str, Any]):
    """A mapping whose `where[key]` is `file:line`."""

    def __init__(self) -> None:
        super().__init__()
        self.where: dict[str, str] = {}


class Tagged(str):
    """The tag of a value that only Ansible can read, such as !vault. Harmless in other tools' variables."""


class Disguised(int):
    """A number that YAML reads in base 8 or 60, as it does 07000 and 80:00."""


class _Loader(yaml.SafeLoader):
    path: Path

    def construct_located(self, node: yaml.MappingNode) -> Located:
        self.flatten_mapping(node)
        mapping = Located()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise BadInput(
                    f"{self.path}:{key.start_mark.line + 1}: {{{{ }}}} is not expanded. Write the value out."
                )
            mapping[key.value] = self.construct_object(value, deep=True)
            mapping.where[key.value] = f"{self.path}:{key.start_mark.line + 1}"
        return mapping

    def construct_whole_number(self, node: yaml.ScalarNode) -> int:
        number = self.construct_yaml_int(node)
        return Disguised(number) if re.search(r"^[-+]?0_*\d|:", node.value) else number


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_located)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_whole_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)
_Loader.add_multi_constructor("!", lambda _loader, tag, _node: Tagged(f"!{tag}"))


def read(path: Path) -> Located:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BadInput(f"{path}: larger than {MAX_BYTES >> 20} MiB. Split it.")
        content = path.read_bytes()
        if content.startswith(b"$ANSIBLE_VAULT"):
            raise BadInput(f"{path}: vault files are not supported. Decrypt it, or move it out of the inventory.")
        document = _parse(path, content)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        # Not str(error): it quotes the line, which may hold a secret.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = QUOTED.sub("", str(error.problem))
        raise BadInput(f"{path}:{line}: not valid YAML ({problem}). {_hint(problem)}") from None
    except yaml.YAMLError as error:
        raise BadInput(f"{path}: not readable as text. Save it as UTF-8.") from error
    except RecursionError as error:
        raise BadInput(f"{path}: nested more than {MAX_DEPTH} deep. Flatten it.") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        raise BadInput(f"{path}: a value does not fit its YAML type. Put it in quotes.") from error
    if document is not None and not isinstance(document, Located):
        raise BadInput(
            f"{path}: expected `key: value` lines, with a space after each colon. "
            "INI inventories are not supported; write YAML."
        )
    return document or Located()


def misread(value: object) -> str | None:
    """The remedy for a value that we would not read as it was meant."""
    if isinstance(value, Tagged):
        if value in ("!vault", "!unsafe"):
            return f"{value} values are not supported. Write the value out, in a file that you keep private"
        return "YAML reads a leading ! as a tag. Write the value in quotes"
    if isinstance(value, Disguised):
        return "YAML reads a number with a leading 0 or a colon as another number. Write it plainly, or in quotes"
    if isinstance(value, str) and "{{" in value:
        return "{{ }} is not expanded. Write the value out"
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next(filter(None, map(misread, inner)), None)


def shown(name: str) -> str:
    """A name for a message. In `{TOKEN=x}` YAML takes the value as part of it."""
    head, equals, _ = name.partition("=")
    return head[:80] + ("=..." if equals else "")


def _parse(path: Path, content: bytes) -> object:
    loader = _Loader(content)
    loader.path = path
    root = loader.get_single_node()
    if root is None:
        return None
    _inspect(path, root)
    return loader.construct_document(root)


def _inspect(path: Path, root: yaml.Node) -> None:
    """Refuses repeated keys, and what would be too large once aliases are expanded."""
    pending, count, size = [(root, 1)], 0, 0
    while pending:
        node, depth = pending.pop()
        children = [] if isinstance(node, yaml.ScalarNode) else node.value
        count += len(children)
        size += len(node.value.encode()) if isinstance(node, yaml.ScalarNode) else 0  # raises for half a character
        if size > MAX_BYTES:
            raise BadInput(f"{path}: larger than {MAX_BYTES >> 20} MiB with aliases expanded. Simplify it.")
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise BadInput(
                f"{path}: over {MAX_VALUES:,} values or {MAX_DEPTH} levels with aliases expanded. Simplify it."
            )
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen:
                    raise BadInput(f"{path}:{key.start_mark.line + 1}: {shown(key.value)} is given twice. Keep one.")
                seen.add(key.value)
            children = [child for pair in node.value for child in pair]
        pending += [(child, depth + 1) for child in children]


def _hint(problem: str) -> str:
    if r"'\t'" in problem:
        return "Replace the tab with spaces."
    if "'@'" in problem:
        return 'Put the name in quotes: "@local".'
    if re.search("alias|anchor|tag|alphabetic", problem):
        return "A value that starts with *, & or ! needs quotes."
    if "<document start>" in problem:
        return "INI inventories are not supported; write YAML."
    if "expected ':'" in problem:
        return "On that line or the one before, a key needs a colon and then a space."
    return "Check the indentation and quotes there, and look for a pasted non-breaking space."
