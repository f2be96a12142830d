"""One choice of a response: the engine's run, and a second run if the first ends with no answer."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from vllm.logprobs import Logprob

from ..calls.prose import Calls
from ..metrics import count
from .prompts import Prompt, ThinkTags, extended, renew_media
from .reader import Reader
from .sequels import Results, continuation, sequel_params


@dataclass(frozen=True)
class Turn:
    """What the guard has decided for a request; its choices share it."""

    generate: Callable[..., Results]  # the engine's own, with the request's id and options filled in
    engine: Any
    tags: ThinkTags
    prompt: Prompt
    thinking: bool
    calls: Calls
    stops: list[str]  # those taken away from the engine
    rescue: bool
    budget_binds_at: int | None  # the place in the output at which the engine forces the closing tag


class Choice:
    def __init__(self, turn: Turn, params: Any) -> None:
        self._turn = turn
        self._params = params
        self._reader = Reader(
            turn.tags.end_text,
            thinking=turn.thinking,
            calls=turn.calls,
            stops=turn.stops,
            keep_stop=params.include_stop_str_in_output,
        )
        self._tokens: list[int] = []
        self._unread: list[str] = []
        self._may_rescue = turn.rescue
        self._second_run: Results | None = None

    async def results(self) -> Results:
        """Each result holds only what is new. Closing this generator aborts the engine's run."""
        tokens, unread, stops = self._tokens, self._unread, self._turn.stops
        async with aclosing(self._turn.generate(self._turn.prompt, self._params)) as run:
            async for first in run:
                piece = first.outputs[0]
                if piece.finish_reason is None and not stops:
                    # This runs for every token, and nothing is decided before the end.
                    tokens += piece.token_ids
                    unread.append(piece.text)
                    yield first
                    continue
                finished = self._follow(piece)
                yield first
                if finished:
                    break
        if self._second_run is None:
            return
        async with aclosing(self._second_run) as run:
            async for result in run:
                finished = self._follow(result.outputs[0])
                yield continuation(first, result)
                if finished:
                    break

    def _follow(self, piece: Any) -> bool:
        """Edit a piece of output in place, and say whether the engine's run is over."""
        reader = self._reader
        self._tokens += piece.token_ids
        over = piece.finish_reason is not None
        if self._unread:
            reader.read("".join(self._unread))
            self._unread.clear()
        ended_turn = piece.finish_reason == "stop" and not isinstance(piece.stop_reason, str)
        mark = self._end_mark(piece) if ended_turn else ""
        may_stop = len(self._tokens) > self._params.min_tokens
        piece.text = reader.read(piece.text.removesuffix(mark), last=over, may_stop=may_stop)
        if reader.stopped_by is not None:
            piece.finish_reason, piece.stop_reason, over = "stop", reader.stopped_by, True
        elif not (ended_turn and not reader.answered and self._may_rescue and self._rescue(piece)):
            piece.text += mark
        if piece.finish_reason is not None:
            self._count_repairs()
        return over

    def _end_mark(self, piece: Any) -> str:
        """The text of the token that ended the turn, which is there only if the client asked for it."""
        if not self._params.include_stop_str_in_output:
            return ""
        mark: str = self._decode(self._tokens[-1])
        return mark if piece.text.endswith(mark) else ""

    def _rescue(self, piece: Any) -> bool:
        """Take back the end of the turn, close the thought, and prepare a run that has to begin an answer."""
        turn, tags = self._turn, self._turn.tags
        self._may_rescue = False
        thought = self._tokens[:-1]
        if tags.end in thought:
            thought = thought[: thought.index(tags.end)]
        prompt = extended(turn.prompt, [*thought, *tags.closing] if turn.thinking else [])
        room = min(
            self._params.max_tokens - len(self._tokens),
            turn.engine.model_config.max_model_len - len(prompt["prompt_token_ids"]),
        )
        if room < 1:
            piece.finish_reason, piece.stop_reason = "length", None
            return False
        if not renew_media(prompt, turn.engine.renderer.mm_processor_cache):
            return False
        params = sequel_params(self._params, max_tokens=room, min_tokens=1)
        self._second_run = turn.generate(prompt, params, reasoning_ended=True)
        self._replace_last_token(piece)
        count("rescue")
        return True

    def _replace_last_token(self, piece: Any) -> None:
        """One token for one, so that usage stays the number of tokens that the engine generated."""
        tags = self._turn.tags
        token = tags.end if self._reader.thinking else tags.blank_line[-1]
        if self._reader.thinking:
            piece.text += self._reader.read(tags.end_text)
        piece.token_ids = [*piece.token_ids[:-1], token]
        if piece.logprobs:
            piece.logprobs = [*piece.logprobs[:-1], {token: Logprob(0.0, 1, self._decode(token))}]
        piece.finish_reason = piece.stop_reason = None

    def _decode(self, token: int) -> str:
        return str(self._turn.engine.renderer.tokenizer.decode([token]))

    def _count_repairs(self) -> None:
        at, tags = self._turn.budget_binds_at, self._turn.tags
        was_closed = tags.end in self._tokens and not self._reader.thought.called
        if at is not None and was_closed and self._tokens.index(tags.end) >= at:
            count("budget")
        if self._reader.passed_a_stop:
            count("stop_strings")
