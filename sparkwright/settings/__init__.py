"""The one schema: it validates the inventory and generates the settings reference."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    ValidationInfo,
    field_validator,
    model_validator,
)

import checks
from host.contract.secrecy import masked
from host.contract.tasks import Task

from . import layers, people, recipes
from .kinds import (
    COMMAS,
    LOWER,
    NUMBER,
    VERSION,
    WORDS,
    Address,
    Budget,
    Checks,
    Count,
    Domain,
    DraftMethod,
    Effort,
    EnvName,
    EnvValue,
    HostFolder,
    IpAddress,
    Keys,
    Level,
    LocalFile,
    LocalFolder,
    LocalPath,
    Model,
    Name,
    Port,
    Receivers,
    ServerNames,
    Template,
    Text,
    Token,
    Url,
    Version,
    unset_by,
)
from .link import Link
from .recipes import PREFIX

__all__ = ["OF_THE_BOX", "OUTSIDE_A_RELEASE", "PREFIX", "VERSION", "Settings"]

FROM_THE_RECIPE = ...  # pydantic's mark for a field with no default
# These say how to install, keep, reach and watch releases, and are no part of one.
OUTSIDE_A_RELEASE = (
    *("index_url", "proxy", "no_proxy", "ca_bundle", "hf_endpoint", "hf_token", "bundle"),
    *("keep_releases", "verify_timer", "address", "router_port", "also_serve"),
    *("models_dir", "gpu_clock_limit", "link"),
    *("bind", "port", "hold_seconds", "drain_seconds"),
    *("keys", "tls_certificate", "tls_key", "tls_port", "notify", "heartbeat_url", "metrics_port"),
)
# These hold for each server of a host. The others are the main server's, and a further one has its recipe's.
OF_THE_BOX = (
    *OUTSIDE_A_RELEASE,
    *("platform", "memory_floor_gib", "public_metrics", "max_body_mib", "media_domains", "share_prefix_cache"),
)
Repair = Literal["budget", "rescue", "stop_strings", "thinking_off"]


def _about(default: object, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Settings(BaseModel):
    """One host's settings. The inventory spells each with the prefix `spark_`.

    What depends on the model has no default here, or is unset: the recipe gives it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, protected_namespaces=())

    recipe: str = _about(
        recipes.DEFAULT, "A shipped recipe, or the NAME of `recipes/NAME.yml` in the inventory. It supplies defaults."
    )
    also_serve: ServerNames = _about(
        (), "Recipes to serve beside this model. Each is a server, named after its recipe."
    )
    task: Annotated[Task, LOWER] = _about(
        "chat", "Also `embed` and `rerank`, which bring a gate, a vLLM and a share of memory of their own."
    )
    model: Model = _about(FROM_THE_RECIPE, "Hub id, or an absolute directory on the host.")
    model_revision: Name = _about(
        "main", "Commit, branch or tag. A recipe's holds only for its own model; any other is at `main`."
    )
    served_model_name: Text = _about(
        None, "The name that clients send. Unset: the hub id, also of a snapshot, or the directory's name."
    )
    vllm_version: Version = _about(FROM_THE_RECIPE, "Selects a lock; `sparkwright lock VERSION` makes a new one.")
    platform: Annotated[Literal["gb10", "cpu"], LOWER] = _about("gb10", "`cpu` is for rehearsal.")
    bind: IpAddress = _about("127.0.0.1", "Address to listen on. A key is required whatever it is.")
    port: Count = _about(8000, "Port to listen on.", ge=1024, le=65535)
    hold_seconds: Annotated[int, NUMBER] = _about(
        280, "How long a request waits while the server restarts, before it gets a 503.", ge=0, le=86400
    )
    drain_seconds: Annotated[int, NUMBER] = _about(
        1200, "How long running replies may take to end before a restart or stop.", ge=0, le=86400
    )

    reasoning_effort: Effort | None = _about(None, "Effort of a request that names none. Unset: the template's own.")
    template: Template | None = _about(
        None,
        "A chat template's file on the controller, `checkpoint` for the model's own, or `qwen3-reranker`. "
        "Unset: the kit's.",
    )
    template_kwargs: dict[str, JsonValue] = _about({}, "Further default template kwargs.")
    thinking_budget: dict[Level, Budget] = _about(
        layers.DEFAULT_BUDGETS, "Most reasoning tokens: one number, or one per effort. -1 is no limit."
    )
    repairs: Annotated[tuple[Repair, ...], COMMAS] = _about(get_args(Repair), "The guard's repairs that are on.")
    reasoning_parser: Name = _about(FROM_THE_RECIPE, "vLLM's reasoning parser; `none` for a model that does not think.")
    tool_parser: Name = _about(FROM_THE_RECIPE, "vLLM's tool call parser; `none` turns tool calls off.")

    memory_fraction: Annotated[float, NUMBER] = _about(0.5, "Share of all memory that the engine takes.", gt=0, lt=1)
    memory_floor_gib: Annotated[float, NUMBER, Field(gt=0, lt=1024)] | None = _about(
        None, "The engine is killed when less than this is available. Unset: 3 on a GB10."
    )
    max_model_len: Annotated[Count | None, unset_by("checkpoint")] = _about(
        FROM_THE_RECIPE, "Context length in tokens, or `checkpoint` for the model's own."
    )
    max_num_seqs: Count = _about(16, "Requests served at once; graph capture sizes follow.", le=1024)
    speculative_method: DraftMethod = _about(
        "mtp",
        "Where drafts come from, by vLLM's name: a multi-token prediction head (`mtp`), repeats of earlier text "
        "(`ngram`), or a drafter (such as `dflash`, `dspark` or `eagle3`).",
    )
    draft_model: Model | None = _about(None, "The drafter: a hub id, or an absolute directory on the host.")
    draft_revision: Name = _about("main", "The drafter's commit, branch or tag. A recipe's holds only for its own.")
    speculative_tokens: Annotated[int, NUMBER] = _about(
        FROM_THE_RECIPE, "Tokens drafted a step; 0 turns drafts off.", ge=0, le=16
    )
    speculative_options: dict[str, JsonValue] = _about(
        {}, "Further keys of vLLM's `--speculative-config`, such as `moe_backend`."
    )
    prefix_caching: bool = _about(True, "Reuse the computed start of a prompt.")
    share_prefix_cache: bool = _about(
        False,
        "Let different keys' requests reuse each other's cached prompts. One can then confirm a guess at another's.",
    )
    kv_cache_dtype: Annotated[Name | None, unset_by("auto")] = _about(
        None, "Type of the cache on a GPU. `auto` leaves it to vLLM."
    )
    attention_backend: Annotated[Name | None, unset_by("auto")] = _about(
        None, "vLLM's attention backend on a GPU. `auto` leaves it to vLLM."
    )
    graph_mode: Annotated[Name | None, unset_by("auto")] = _about(
        None, "vLLM's `cudagraph_mode`. `auto` leaves it to vLLM, but is `PIECEWISE` with MTP drafts."
    )
    max_image_pixels: Annotated[Count | None, unset_by("auto")] = _about(
        None, "On a GPU, a Qwen model scales larger images down to this. `auto` leaves it to the model."
    )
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

    gate: Checks = _about(FROM_THE_RECIPE, "Checks that a release must pass.")
    skip_checks: Checks = _about((), "Checks that `verify` skips, unless they are in the gate or named in `--only`.")
    start_timeout: Count = _about(1800, "Seconds that the engine may take to start.")
    stall_timeout: Count = _about(300, "Seconds without progress after which the engine is restarted.", ge=10)
    keep_releases: Count = _about(3, "Verified releases kept for rollback, with their runtimes and weights.", ge=2)

    verify_timer: bool = _about(False, "Run `verify` daily, and after a boot on a new driver, kernel or OS.")

    models_dir: HostFolder | None = _about(
        None,
        "A folder on the host for the checkpoints; a change moves them. Unset: `/var/lib/sparkwright/checkpoints`.",
    )
    gpu_clock_limit: Annotated[int, NUMBER, Field(ge=200, le=10000)] | None = _about(
        None, "The GPU's highest clock in MHz, kept through reboots."
    )

    keys: Keys = _about({}, "Name → `sha256:HEX` of that person's key, beside those of `sparkwright keys add`.")
    tls_certificate: LocalPath | None = _about(None, "Turns HTTPS on: a PEM file on the controller, with its chain.")
    tls_key: LocalPath | None = _about(None, "The certificate's key, a PEM file on the controller.")
    tls_port: Port = _about(8443, "Port on which a server speaks HTTPS.")
    notify: Receivers = _about((), "Where alerts go, as Apprise URLs. Secret.")
    heartbeat_url: Url | None = _about(None, "Fetched every 2 minutes while the server answers. Secret.")
    metrics_port: Port | None = _about(None, "Turns the host's metrics for Prometheus on, at this port.")

    cluster: Name | None = _about(None, "Hosts with the same name here serve one model; the first is the head.")
    link: Link = _about({}, "Interface → address with prefix length, for the ConnectX ports. Each host has its own.")
    address: Address | None = _about(
        None, "Where routers and people reach this host. Unset: `spark_bind`, or its SSH address."
    )
    router_port: Count = _about(8080, "Port on which a host of the group `routers` listens.", ge=1024, le=65535)

    bundle: LocalFolder | None = _about(
        None, "Install from this folder on the controller, made by `sparkwright bundle`."
    )
    index_url: Url | None = _about(None, "Python package index. Unset: PyPI.")
    proxy: Url | None = _about(None, "Proxy for apt, the index and the hub.")
    no_proxy: Annotated[tuple[Text, ...], COMMAS] = _about((), "Index or hub hosts reached without the proxy.")
    ca_bundle: LocalFile | None = _about(None, "Further CAs for the index and the hub, a PEM file on the controller.")
    hf_endpoint: Url | None = _about(None, "A mirror of the Hugging Face hub.")
    hf_token: Token | None = _about(None, "Token for a gated or private model.")

    @model_validator(mode="before")
    @classmethod
    def _over_the_recipe(cls, given: Mapping[str, Any], info: ValidationInfo) -> dict[str, Any]:
        folder = (info.context or {}).get("folder")
        stack = recipes.stack(given.get("recipe"), folder)
        added: dict[str, Any] = {"keys": people.read(Path(folder))} if folder else {}
        stated = [
            {name: value for name, value in layer.items() if value is not None or name not in cls.model_fields}
            for layer in [*(recipe.values for recipe in stack), added, given]
        ]
        return layers.joined(stated) | {"recipe": stack[-1].name}

    @field_validator("served_model_name", mode="before")
    @classmethod
    def _name_after_model(cls, value: object, info: ValidationInfo) -> object:
        model = info.data.get("model", "")
        if snapshot := re.search(r"/models--([^/]+)/snapshots/[^/]+/*$", model):  # in a Hugging Face cache
            model = snapshot[1].replace("--", "/")
        return value or (Path(model).name if model.startswith("/") else model)

    @field_validator("thinking_budget", mode="before")
    @classmethod
    def _one_per_effort(cls, value: object) -> object:
        return layers.DEFAULT_BUDGETS | layers.by_effort(value)

    @field_validator("template_kwargs")
    @classmethod
    def _effort_has_its_own_setting(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        for key, setting in (("reasoning_effort", "reasoning_effort"), ("thinking_token_budget", "thinking_budget")):
            if key in value:
                raise ValueError(f"remove {key} and set {PREFIX}{setting}")
        return value

    @field_validator("gate")
    @classmethod
    def _not_empty(cls, value: tuple[str, ...]) -> tuple[str, ...]:
        if not value:
            raise ValueError(f"name one or more of {', '.join(checks.EVERY_NAME)}")
        return value

    def public(self, without: Collection[str] = ()) -> dict[str, Any]:
        """By inventory name, with secrets masked."""
        return {PREFIX + name: value for name, value in self.model_dump(mode="json", exclude=set(without)).items()}
