"""The one schema: it validates the inventory and generates the settings reference."""

import re
import shlex
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    JsonValue,
    PlainSerializer,
    SecretStr,
    ValidationInfo,
    field_validator,
)

import checks
from sparkwright.secrecy import masked

PREFIX = "spark_"
DEFAULT_MODEL = "unsloth/Qwen3.8-27B-NVFP4"
DEFAULT_REVISION = "f0b7c9e722f5565102fff8481c99e4d86ae099c7"
DEFAULT_BUDGETS = {"low": 2048, "medium": 8192, "high": 16384, "xhigh": 32768}
DEFAULT_GATE = ("health", "go_task", "efforts", "budget", "tools", "auth")
VERSION = r"\d+\.\d+\.\d+[\w.]*"
# These say how to install and keep releases, and are no part of one.
OUTSIDE_A_RELEASE = (
    *("index_url", "proxy", "no_proxy", "ca_bundle", "hf_endpoint", "hf_token", "bundle"),
    *("keep_releases", "verify_timer", "address", "router_port"),
)
Repair = Literal["budget", "rescue", "stop_strings", "thinking_off"]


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
        path.read_text("utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise ValueError(f"name a UTF-8 file on this machine, relative to the inventory ({error})") from error
    return path


NUMBER = BeforeValidator(_not_boolean)
LOWER = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
COMMAS = BeforeValidator(lambda value: re.findall(r"[^,\s]+", value) if isinstance(value, str) else value)
WORDS = BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)

Count = Annotated[int, NUMBER, Field(ge=1)]
Name = Annotated[str, _shaped(r"\w[\w./:+-]*", "use letters, digits and . / : + - _ only")]
Text = Annotated[str, BeforeValidator(_as_text), _shaped(r"[^\0]*", "remove the NUL character")]
Url = Annotated[SecretStr, _shaped(r"https?://[^\s\"\\;]+", "write a URL that starts with http:// or https://")]
LocalFolder = Annotated[Path, AfterValidator(_beside_inventory)]
LocalFile = Annotated[LocalFolder, AfterValidator(_readable)]
Model = Annotated[
    str, _shaped(r"/[^\0\n]+|\w[\w.-]*/\w[\w.-]*", "write a hub id (owner/name) or an absolute directory on the host")
]
Version = Annotated[str, _shaped(VERSION, "write a full version, such as 0.27.1")]
Domain = Annotated[str, LOWER, _shaped(r"[a-z0-9][a-z0-9.-]*", "write a bare host name, such as images.example.com")]
Address = Annotated[str, _shaped(r"[\w:][\w.:-]*", "write an IP address or a host name, with no port")]
Budget = Annotated[int, NUMBER, Field(ge=-1)]
Level = Annotated[Literal["low", "medium", "high", "xhigh"], LOWER]
Effort = Annotated[Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"], LOWER]
EnvName = Annotated[str, _shaped(r"[A-Za-z_]\w*", "use letters, digits and _ in a variable's name")]
EnvValue = Annotated[SecretStr, BeforeValidator(_as_text), _shaped(r"[^\0]*", "remove the NUL character")]


def _about(default: object, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Settings(BaseModel):
    """One host's settings. The inventory spells each with the prefix `spark_`."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, protected_namespaces=())

    model: Model = _about(DEFAULT_MODEL, "Hub id, or an absolute directory on the host.")
    model_revision: Name = _about(
        None, "Commit, branch or tag. Unset: the pinned commit of the default model, `main` of any other."
    )
    served_model_name: Text = _about(None, "The name that clients send. Unset: the hub id, or the directory's name.")
    vllm_version: Version = _about("0.27.1", "Selects a lock; `sparkwright lock VERSION` makes a new one.")
    platform: Annotated[Literal["gb10", "cpu"], LOWER] = _about("gb10", "`cpu` is for rehearsal.")
    bind: Annotated[IPvAnyAddress, BeforeValidator(_quoted_address)] = _about(
        "127.0.0.1", "Address to listen on. A key is required whatever it is."
    )
    port: Count = _about(8000, "Port to listen on.", ge=1024, le=65535)

    reasoning_effort: Effort = _about("medium", "Effort of a request that names none.")
    template: LocalFile | None = _about(None, "Your own chat template, a file on the controller. Unset: the kit's.")
    template_kwargs: dict[str, JsonValue] = _about({}, "Further default template kwargs.")
    thinking_budget: dict[Level, Budget] = _about(
        DEFAULT_BUDGETS, "Most reasoning tokens: one number, or one per effort. -1 is no limit."
    )
    repairs: Annotated[tuple[Repair, ...], COMMAS] = _about(get_args(Repair), "The guard's repairs that are on.")
    reasoning_parser: Name = _about("qwen3", "vLLM's reasoning parser; `none` for a model that does not think.")
    tool_parser: Name = _about("qwen3_xml", "vLLM's tool call parser; `none` turns tool calls off.")

    memory_fraction: Annotated[float, NUMBER] = _about(0.5, "Share of all memory that the engine takes.", gt=0, lt=1)
    memory_floor_gib: Annotated[float, NUMBER, Field(gt=0, lt=1024)] | None = _about(
        None, "The engine is killed when less than this is available. Unset: 3 on a GB10."
    )
    max_model_len: Count = _about(262144, "Context length in tokens.")
    max_num_seqs: Count = _about(16, "Requests served at once; graph capture sizes follow.", le=1024)
    speculative_method: Annotated[Literal["mtp", "ngram"], LOWER] = _about(
        "mtp", "Where drafts come from: the model's multi-token prediction (MTP) head, or repeats of earlier text."
    )
    speculative_tokens: Annotated[int, NUMBER] = _about(3, "Tokens drafted a step; 0 turns drafts off.", ge=0, le=16)
    prefix_caching: bool = _about(True, "Reuse the computed start of a prompt.")
    extra_args: Annotated[tuple[Text, ...], WORDS, PlainSerializer(masked, when_used="json")] = _about(
        (), "Further `vllm serve` arguments."
    )
    extra_env: dict[EnvName, EnvValue] = _about({}, "Further environment of the engine. Values count as secrets.")

    public_metrics: bool = _about(False, "Serve `/metrics` without a key.")
    max_body_mib: Count = _about(64, "Largest request body.")
    max_images: Annotated[int, NUMBER] = _about(
        4,
        "Images that the model sees in one request. Past it, those of earlier turns give way to a note.",
        ge=0,
        le=256,
    )
    media_domains: Annotated[tuple[Domain, ...], COMMAS] = _about((), "Hosts whose media URLs the server may fetch.")

    gate: Annotated[tuple[str, ...], COMMAS] = _about(DEFAULT_GATE, "Checks that a release must pass.")
    start_timeout: Count = _about(1800, "Seconds that the engine may take to start.")
    stall_timeout: Count = _about(300, "Seconds without progress after which the engine is restarted.", ge=10)
    keep_releases: Count = _about(3, "Verified releases kept for rollback, with their runtimes and weights.", ge=2)

    verify_timer: bool = _about(False, "Run `verify` daily, and after a boot on a new driver, kernel or OS.")

    cluster: Name | None = _about(None, "The two hosts with the same name here serve one model; the first is the head.")
    address: Address | None = _about(None, "Where routers reach this host. Unset: `spark_bind`, or its SSH address.")
    router_port: Count = _about(8080, "Port on which a host of the group `routers` listens.", ge=1024, le=65535)

    bundle: LocalFolder | None = _about(
        None, "Install from this folder on the controller, made by `sparkwright bundle`."
    )
    index_url: Url | None = _about(None, "Python package index. Unset: PyPI.")
    proxy: Url | None = _about(None, "Proxy for apt, the index and the hub.")
    no_proxy: Annotated[tuple[Text, ...], COMMAS] = _about((), "Index or hub hosts reached without the proxy.")
    ca_bundle: LocalFile | None = _about(None, "Further CAs for the index and the hub, a PEM file on the controller.")
    hf_endpoint: Url | None = _about(None, "A mirror of the Hugging Face hub.")
    hf_token: Annotated[SecretStr, _shaped(r"[!-~]+", "paste the token alone, with no spaces")] | None = _about(
        None, "Token for a gated or private model."
    )

    @field_validator("model_revision", mode="before")
    @classmethod
    def _pin(cls, value: object, info: ValidationInfo) -> object:
        if value is None:
            return DEFAULT_REVISION if info.data.get("model") == DEFAULT_MODEL else "main"
        return value

    @field_validator("served_model_name", mode="before")
    @classmethod
    def _name_after_model(cls, value: object, info: ValidationInfo) -> object:
        model = info.data.get("model", "")
        return value or (Path(model).name if model.startswith("/") else model)

    @field_validator("thinking_budget", mode="before")
    @classmethod
    def _one_per_effort(cls, value: object) -> object:
        if isinstance(value, Mapping):
            return DEFAULT_BUDGETS | {str(effort).lower(): budget for effort, budget in value.items()}
        return dict.fromkeys(DEFAULT_BUDGETS, value)

    @field_validator("template_kwargs")
    @classmethod
    def _effort_has_its_own_setting(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for key, setting in (("reasoning_effort", "reasoning_effort"), ("thinking_token_budget", "thinking_budget")):
            if key in value:
                raise ValueError(f"remove {key} and set {PREFIX}{setting}")
        return value

    @field_validator("gate")
    @classmethod
    def _known_checks(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if not value or set(value) - set(checks.NAMES):
            raise ValueError(f"name one or more of {', '.join(checks.NAMES)}")
        return value

    def public(self, without: Collection[str] = ()) -> dict[str, Any]:
        """By inventory name, with secrets masked."""
        return {PREFIX + name: value for name, value in self.model_dump(mode="json", exclude=set(without)).items()}
