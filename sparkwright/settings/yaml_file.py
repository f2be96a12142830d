"""Reads one YAML file, of the inventory or a recipe, remembering the line of each key."""

import json
import re
from pathlib import Path

import yaml

from sparkwright import user_files
from sparkwright.errors import BadInput

from .values import Disguised, Encrypted, Located, Unreadable, Verbatim, shown

Repeats = dict[yaml.Node, list[yaml.Node]]  # by mapping, the keys that it has already given
MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 100_000  # with aliases expanded, as MAX_BYTES is too
# What PyYAML quotes in its complaints can be a password. One character, or a name such as <block end>, is not.
QUOTED = re.compile(r""" (['"])(?!(?:\\?.|<[\w ]+>)\1).*""")


class _Loader(yaml.SafeLoader):
    path: Path
    was_encrypted: bool
    repeats: Repeats

    def construct_located(self, node: yaml.MappingNode) -> Located:
        self.flatten_mapping(node)
        mapping = Located()
        mapping.repeated, mapping.was_encrypted = {key.value for key in self.repeats.get(node, [])}, self.was_encrypted
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise BadInput(f"{self.path}:{key.start_mark.line + 1}: a value that starts with {{{{ needs quotes.")
            mapping[key.value] = self.construct_object(value, deep=True)
            mapping.where[key.value] = f"{self.path}:{key.start_mark.line + 1}"
        return mapping

    def construct_whole_number(self, node: yaml.ScalarNode) -> int:
        number = self.construct_yaml_int(node)
        return Disguised(number) if re.search(r"^[-+]?0_*\d|:", node.value) else number

    def construct_tagged(self, tag: str, node: yaml.Node) -> object:
        if tag in ("vault", "vault-encrypted") and isinstance(node, yaml.ScalarNode):
            return Encrypted(node.value)
        if tag == "unsafe" and isinstance(node, yaml.ScalarNode):
            return Verbatim(node.value)
        return Unreadable("YAML reads a leading ! as a tag. Write the value in quotes")


_Loader.add_constructor("tag:yaml.org,2002:map", _Loader.construct_located)
_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_whole_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _loader, node: node.value)
_Loader.add_multi_constructor("!", _Loader.construct_tagged)


def read(path: Path) -> Located:
    """A file that is all ours, as a recipe is, so no key may be repeated."""
    content = content_of(path)
    if is_vault(content):
        raise BadInput(f"{path}: only the inventory's variables may be encrypted. Decrypt this file.")
    return as_mapping(path, parse(path, content, may_repeat=False))


def content_of(path: Path) -> str:
    """YAML is slow to parse, so it has a lower limit than other files."""
    content = user_files.read(path)
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path}: larger than {MAX_BYTES >> 20} MiB. Split it.")
    return content


def is_vault(content: str) -> bool:
    return content.startswith("$ANSIBLE_VAULT")


def parse(path: Path, content: str, was_encrypted: bool = False, may_repeat: bool = True) -> object:
    try:
        loader = _Loader(_json_as_yaml(content) if path.suffix == ".json" else content)
        root = loader.get_single_node()
        if root is None:
            return None
        loader.path, loader.was_encrypted, loader.repeats = path, was_encrypted, _inspect(path, root)
        if loader.repeats and not may_repeat:
            key = next(iter(loader.repeats.values()))[0]
            raise BadInput(f"{path}:{key.start_mark.line + 1}: {shown(key.value)} is given twice. Keep one.")
        return loader.construct_document(root)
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


def as_mapping(path: Path, document: object) -> Located:
    if not isinstance(document, Located | None):
        raise BadInput(f"{path}: expected `key: value` lines, with a space after each colon.")
    return document or Located()


def _json_as_yaml(content: str) -> str:
    """JSON is YAML, but for its tabs, and for writing some characters as two escapes."""
    pair = r"(?i)(?<!\\)\\ud[89ab]\w\w\\ud[c-f]\w\w"
    return re.sub(pair, lambda found: str(json.loads(f'"{found[0]}"')), content.replace("\t", " "))


def _inspect(path: Path, root: yaml.Node) -> Repeats:
    """Finds repeated keys, and refuses what would be too large once aliases are expanded."""
    repeats: Repeats = {}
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
                    repeats.setdefault(node, []).append(key)
                seen.add(key.value)
            children = [child for pair in node.value for child in pair]
        pending += [(child, depth + 1) for child in children]
    return repeats


def _hint(problem: str) -> str:
    if r"'\t'" in problem:
        return "Replace the tab with spaces."
    if "'@'" in problem:
        return 'Put the name in quotes: "@local".'
    if re.search("alias|anchor|tag|alphabetic", problem):
        return "A value that starts with *, & or ! needs quotes."
    if "<document start>" in problem:
        return "This file has to be YAML: write `key: value` lines."
    if "expected ':'" in problem:
        return "On that line or the one before, a key needs a colon and then a space."
    return "Check the indentation and quotes there, and look for a pasted non-breaking space."
