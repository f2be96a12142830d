"""vLLM middleware that gives every client an answer and strangers nothing: `--middleware answer_guard.AnswerGuard`."""

from .middleware import AnswerGuard

__all__ = ["AnswerGuard"]
