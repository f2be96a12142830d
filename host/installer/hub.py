"""Asks the Hugging Face hub which files a revision has, retries after passing faults, and explains refusals."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import httpx
from huggingface_hub import HfApi, RepoFile, set_client_factory
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import parse_ratelimit_headers
from huggingface_hub.utils._http import default_client_factory

from host.contract.errors import Problem
from host.contract.manifest import MODULE_FILE
from host.contract.wording import Say

# Some DFlash drafters keep one vector in mask_embedding.pt, which vLLM loads as weights only.
UNNEEDED = re.compile(r"\..*|README\.md|(?!mask_embedding\.pt$).*\.(bin|pt|pth|gguf|onnx|h5|msgpack|ot|png|jpg|pdf)")
HISTORY_SEARCHED = 20
SILENCE_SECONDS = 30.0
LISTING_PAUSES = (1, 2, 4)  # short, since a hub that fails this early is more often a wrong setting
RATE_LIMIT_SECONDS = 300  # the hub counts requests in windows of five minutes
HIDDEN_HASH = "*" * 64  # how the hub lists a gated model's files to someone who may not have them
GATED = "{model} is gated. Accept its terms on the hub, and set spark_hf_token."
T = TypeVar("T")


class Unreachable(Problem):
    pass


@dataclass(frozen=True)
class HubFile:
    name: str
    size: int
    blob: str  # the hub's name for the content: its sha256 if large, else git's id
    sha256: str | None


Listing = tuple[str, list[HubFile]]  # a commit and its files


def resolve(model: str, revision: str, pinned: Mapping[str, Any] | None) -> Listing:
    """With shipped hashes, any commit that has those very files will do."""
    if pinned is None:
        return _listing(model, revision)
    for commit, files in _candidates(model, revision):
        offered = {file.name: file for file in files}
        if all(_matches(offered.get(name), pin) for name, pin in pinned.items()):
            return commit, [replace(offered[name], sha256=pin["sha256"]) for name, pin in pinned.items()]
    raise Problem(
        f"The hub has no revision of {model} with the files of {revision}. Point spark_model at a copy on the host, "
        "set spark_hf_endpoint to a mirror, or accept other files by setting spark_model_revision."
    )


def resolve_patiently(say: Say, model: str, revision: str, pinned: Mapping[str, Any] | None) -> Listing:
    """For a caller that has nothing to fall back on."""
    return retrying(say, f"Listing {model}", LISTING_PAUSES, lambda: resolve(model, revision, pinned))


def retrying(
    say: Say, what: str, pauses: Sequence[int], attempt: Callable[[], T], progress: Callable[[], int] = lambda: 0
) -> T:
    """Tries again after each pause in turn. An attempt that gets further than any before starts the pauses afresh."""
    failures, furthest = 0, progress()
    while True:
        try:
            return attempt()
        except httpx.HTTPError as error:
            if progress() > furthest:
                failures, furthest = 0, progress()
            if failures == len(pauses) or not _may_pass(error):
                raise
            reason = f"HTTP {error.response.status_code}" if isinstance(error, HfHubHTTPError) else str(error)
            pause = max(pauses[failures], _rate_limit_left(error))
            say(f"{what} failed ({reason}). Retry {failures + 1} of {len(pauses)} in {pause} s")
            time.sleep(pause)
            failures += 1


def _rate_limit_left(error: httpx.HTTPError) -> int:
    """In seconds. The hub sends the header with every reply, but only a 429 says that the limit was reached."""
    if not isinstance(error, HfHubHTTPError) or error.response.status_code != 429:
        return 0
    limit = parse_ratelimit_headers(error.response.headers)
    return min(limit.reset_in_seconds + 1, RATE_LIMIT_SECONDS) if limit else 0  # the header is rounded


def _may_pass(error: httpx.HTTPError) -> bool:
    if isinstance(error, HfHubHTTPError):
        status = error.response.status_code
        return status in (408, 429) or (status >= 500 and status != 501)  # 501 is "not implemented"
    if isinstance(error, httpx.ProxyError):
        return str(error).startswith("5")  # its text begins with the proxy's own status
    return isinstance(error, httpx.TimeoutException | httpx.NetworkError | httpx.RemoteProtocolError)


@contextmanager
def explained(model: str, revision: str) -> Iterator[None]:
    try:
        yield
    except GatedRepoError as error:
        raise Problem(GATED.format(model=model)) from error
    except RepositoryNotFoundError as error:
        raise Problem(
            f"The hub has no {model}. Correct spark_model, or set spark_hf_token if it is private."
        ) from error
    except HfHubHTTPError as error:
        status = error.response.status_code
        if status == 404:
            raise Problem(f"{model} has no revision {revision}. Correct spark_model_revision.") from error
        if status in (401, 403):
            raise Problem(f"The hub refuses {model} (HTTP {status}). Check spark_model and spark_hf_token.") from error
        if status == 429:
            raise Unreachable(
                "The hub's rate limit was reached (HTTP 429). Set spark_hf_token, which raises it, or deploy again "
                "later; the download resumes."
            ) from error
        raise Unreachable(f"The hub answered HTTP {status}. Deploy again later; the download resumes.") from error
    except httpx.HTTPError as error:
        raise Unreachable(
            f"The hub is unreachable ({error}). Check the host's network, spark_proxy, spark_ca_bundle and "
            "spark_hf_endpoint, then deploy again; the download resumes."
        ) from error


def _candidates(model: str, revision: str) -> Iterator[Listing]:
    try:
        yield _listing(model, revision)
    except HfHubHTTPError as error:
        if error.response.status_code != 404:
            raise
    yield _listing(model, "main")
    try:
        for commit in HfApi().list_repo_commits(model)[:HISTORY_SEARCHED]:
            yield _listing(model, commit.commit_id)
    except HfHubHTTPError as error:
        if _may_pass(error):  # any other refusal ends the search, as mirrors seldom list history
            raise


def _listing(model: str, revision: str) -> Listing:
    """By the name given, since a mirror may list only branches. One that moves meanwhile fails the hashes."""
    commit = _checked(str(HfApi().model_info(model, revision=revision).sha))
    files = []
    for entry in HfApi().list_repo_tree(model, revision=revision, recursive=True):
        if isinstance(entry, RepoFile) and _is_needed(entry.path):
            sha256 = entry.lfs.sha256 if entry.lfs else None
            if sha256 == HIDDEN_HASH:
                raise Problem(GATED.format(model=model))
            files.append(HubFile(entry.path, entry.size, _checked(sha256 or entry.blob_id), sha256))
    return commit, files


def _is_needed(name: str) -> bool:
    return bool(re.fullmatch(MODULE_FILE, name)) if "/" in name else not UNNEEDED.fullmatch(name)


def _matches(file: HubFile | None, pin: Mapping[str, Any]) -> bool:
    """The hub lists no sha256 for small files; those are compared once they are here."""
    return file is not None and file.size == pin["size"] and file.sha256 in (None, pin["sha256"])


def _checked(digest: str) -> str:
    """These become file names, written as root."""
    if not re.fullmatch(r"[0-9a-f]{40,64}", digest):
        raise Problem(f"The hub sent {digest!r} in place of a hash. Check spark_hf_endpoint.")
    return digest


def _client_with_timeout() -> httpx.Client:
    """The hub client lists files with no timeout, so a silent hub would hold a deploy for ever."""

    def set_timeout(request: httpx.Request) -> None:
        request.extensions["timeout"] = httpx.Timeout(SILENCE_SECONDS).as_dict()

    client = default_client_factory()
    client.event_hooks["request"].append(set_timeout)
    return client


set_client_factory(_client_with_timeout)
