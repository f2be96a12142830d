"""The server is up, takes the key, serves the model and generates. /health alone says 200 while an engine hangs."""

from contextlib import suppress

from .. import pooling
from ..outcome import READ_THE_LOG, Failed, Unusable, quote
from ..probe import CHAT, Probe
from ..replies import NO_SUCH_ROUTE, body_of, completion_of, require_ok

FIRST_REPLY_SECONDS = 300.0


def run(probe: Probe) -> str:
    liveness = probe.send("/health")
    if liveness.status >= 500 and liveness.status not in NO_SUCH_ROUTE:  # not every server or gateway has it
        require_ok(liveness)
    served = [model["id"] for model in probe.models()]
    if probe.model not in served:
        raise Unusable(
            f"the server does not list the model {quote(probe.model)}; it has {quote(', '.join(served))}",
            expected="the model in /v1/models",
            cause="the name is misspelt, or another checkpoint is loaded",
            remedy="give one of those as --model, or leave --model out",
        )
    probe.figures |= {"max_model_len": probe.context_length(), "server_version": _version(probe)}
    if probe.endpoint.task != "chat":
        pooling.tokens_read(probe, "Hello.", FIRST_REPLY_SECONDS)
        return f"{quote(probe.model)} is served and answers"
    reply = completion_of(probe.send(CHAT, probe.chat_body("Say hello.", 16), patience=FIRST_REPLY_SECONDS))
    if not (reply.completion_tokens or reply.content or reply.reasoning):
        raise Failed(
            f"the model generated nothing: {reply}",
            expected="at least one token",
            cause="the engine is broken behind a working API",
            remedy=READ_THE_LOG,
        )
    return f"{quote(probe.model)} is served and generates"


def _version(probe: Probe) -> str | None:
    with suppress(Failed, LookupError, TypeError):
        return str(body_of(probe.send("/version"))["version"])
    return None
