"""The kinds of value that a setting can have, each with the remedy for a wrong one."""

import re
import shlex
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    IPvAnyAddress,
    PlainSerializer,
    SecretStr,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

import checks
from host.contract import paths, servers
from sparkwright import user_files
from sparkwright.errors import BadInput

from . import people, recipes

VERSION = r"\d+\.\d+\.\d+[\w.]*"
CHECKPOINTS_OWN, RERANKERS_TEMPLATE = "checkpoint", "qwen3-reranker"
MOST_FURTHER_SERVERS = 16


def _shaped(pattern: str, remedy: str) -> AfterValidator:
    def check(value: str | SecretStr) -> str | SecretStr:
        if not re.fullmatch(pattern, value.get_secret_value() if isinstance(value, SecretStr) else value, re.ASCII):
            raise ValueError(remedy)
        return value

    return AfterValidator(check)


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("write a number, not yes or no")
    return value


def _quoted_address(value: object) -> object:
    if isinstance(value, int | bytes):  # `no` and 0 would both be read as 0.0.0.0
        raise ValueError("this was not read as text. Write an address in quotes, such as '127.0.0.1'")
    return value


def _as_text(value: object) -> object:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _beside_inventory(path: Path, info: ValidationInfo) -> Path:
    try:
        return Path((info.context or {}).get("folder", "."), path.expanduser())
    except RuntimeError as error:
        raise ValueError("there is no such user's home on this machine. Write the path out") from error


def _readable(path: Path) -> Path:
    try:
        user_files.read(path)
    except BadInput as error:
        raise ValueError(f"name a UTF-8 file on this machine, relative to the inventory. {error}".rstrip(".")) from None
    return path


def _host_folder(text: str) -> str | None:
    folder = PurePosixPath(re.sub("/+", "/", text))
    if not folder.is_absolute() or ".." in folder.parts or not text.isprintable() or text != text.strip():
        raise ValueError("write an absolute folder on the host, such as /mnt/big/models")
    if any(map(folder.is_relative_to, ("/tmp", "/var/tmp"))):
        raise ValueError("choose a folder outside /tmp and /var/tmp, which the server cannot see")
    return None if str(folder) == str(paths.CHECKPOINTS) else str(folder)


def _known_checks(names: tuple[str, ...]) -> tuple[str, ...]:
    if set(names) - set(checks.EVERY_NAME):
        raise ValueError(f"name one or more of {', '.join(checks.EVERY_NAME)}")
    return names


def _server_names(written: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(map(recipes.bare, written))
    if not all(re.fullmatch(servers.NAME, name) for name in names):
        raise ValueError("a server is named after its recipe. Name that with up to 48 letters, digits and . - _")
    for name in set(names).intersection(servers.TAKEN_NAMES):
        raise ValueError(f"no further server can be named {name}. Rename that recipe")
    if len(set(names)) < len(names) or len(names) > MOST_FURTHER_SERVERS:
        raise ValueError(f"name each recipe once, and at most {MOST_FURTHER_SERVERS}")
    return names


def _each_has_its_own(keys: dict[str, str]) -> dict[str, str]:
    if len(set(keys.values())) < len(keys):
        raise ValueError("two names have the same key. Give each its own, with `sparkwright keys add`")
    return keys


def _is_word(value: object, word: str) -> bool:
    return isinstance(value, str) and value.strip().lower() == word


def unset_by(word: str) -> BeforeValidator:
    """A word that takes back the recipe's value. An empty value would leave it in place."""
    return BeforeValidator(lambda value: None if _is_word(value, word) else value)


def draft_method(value: object) -> str:
    """vLLM reads each family's older name for MTP, such as qwen3_next_mtp, as mtp."""
    name = str(value).strip().lower()
    return "mtp" if name.endswith("_mtp") else name


def _file_or_word(value: object, as_file: ValidatorFunctionWrapHandler) -> object:
    return next((word for word in (CHECKPOINTS_OWN, RERANKERS_TEMPLATE) if _is_word(value, word)), None) or as_file(
        value
    )


NUMBER = BeforeValidator(_not_boolean)
LOWER = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
COMMAS = BeforeValidator(lambda value: re.findall(r"[^,\s]+", value) if isinstance(value, str) else value)
WORDS = BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)

Count = Annotated[int, NUMBER, Field(ge=1)]
Name = Annotated[str, _shaped(r"\w[\w./:+-]*", "use letters, digits and . / : + - _ only")]
Text = Annotated[str, BeforeValidator(_as_text), _shaped(r"[^\0]*", "remove the NUL character")]
Url = Annotated[SecretStr, _shaped(r"https?://[^\s\"\\;]+", "write a URL that starts with http:// or https://")]
LocalFolder = Annotated[Path, AfterValidator(_beside_inventory)]
LocalPath = LocalFolder  # of a file that only some commands read
LocalFile = Annotated[LocalFolder, AfterValidator(_readable)]
HostFolder = Annotated[str, AfterValidator(_host_folder)]
Model = Annotated[
    str, _shaped(r"/[^\0\n]+|\w[\w.-]*/\w[\w.-]*", "write a hub id (owner/name) or an absolute directory on the host")
]
Version = Annotated[str, _shaped(VERSION, "write a full version, such as 0.27.1")]
DraftMethod = Annotated[str, AfterValidator(draft_method), _shaped(r"\w+", "write vLLM's name for it, such as ngram")]
Domain = Annotated[str, LOWER, _shaped(r"[a-z0-9][a-z0-9.-]*", "write a bare host name, such as images.example.com")]
Address = Annotated[str, _shaped(r"[\w:][\w.:-]*", "write an IP address or a host name, with no port")]
Budget = Annotated[int, NUMBER, Field(ge=-1)]
Level = Annotated[Literal["low", "medium", "high", "xhigh"], LOWER]
Effort = Annotated[Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"], LOWER]
EnvName = Annotated[str, _shaped(r"[A-Za-z_]\w*", "use letters, digits and _ in a variable's name")]
EnvValue = Annotated[SecretStr, BeforeValidator(_as_text), _shaped(r"[^\0]*", "remove the NUL character")]
KeyHash = Annotated[str, LOWER, _shaped(people.HASH, "write the key's hash as sha256:HEX, and never the key itself")]
Keys = Annotated[dict[Annotated[str, AfterValidator(people.checked_name)], KeyHash], AfterValidator(_each_has_its_own)]
Receiver = Annotated[SecretStr, _shaped(r"\w+://[^\0\r\n]*", "write Apprise URLs, such as ntfys://HOST/TOPIC")]
Receivers = Annotated[
    tuple[Receiver, ...], BeforeValidator(lambda value: value.split() if isinstance(value, str) else value)
]
Port = Annotated[int, NUMBER, Field(ge=1, le=65535)]
Token = Annotated[SecretStr, _shaped(r"[!-~]+", "paste the token alone, with no spaces")]
IpAddress = Annotated[IPvAnyAddress, BeforeValidator(_quoted_address)]
Checks = Annotated[tuple[str, ...], COMMAS, AfterValidator(_known_checks)]
ServerNames = Annotated[tuple[str, ...], COMMAS, AfterValidator(_server_names)]
Template = Annotated[
    Path | Literal["checkpoint", "qwen3-reranker"],
    GetPydanticSchema(lambda _, schema_of: schema_of(LocalFile)),
    WrapValidator(_file_or_word),
    PlainSerializer(lambda value: value),
]
