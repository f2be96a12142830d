"""Which lines of a crashed engine's log are shown. These are in the shape that vLLM 0.27.1 prints."""

from host.server.crash import telling_lines


def test_the_reason_is_shown_and_a_warning_that_quotes_an_error_is_not():
    log = [
        "(APIServer pid=9) WARNING 12-26 07:42:00 [system_utils.py:299] errors like `OSError: [Errno 24] Too many`",
        "(APIServer pid=9) pydantic_core._pydantic_core.ValidationError: 1 validation error for ModelConfig",
        "(APIServer pid=9)   Value error, User-specified max_model_len (40000) is greater",
        "(EngineCore pid=10) ERROR 12-26 07:42:01 [core.py:1] RuntimeError: no kernel",
        "sparkwright-vllm.service: Failed with result 'exit-code'.",
    ]
    assert telling_lines(log) == [
        "pydantic_core._pydantic_core.ValidationError: 1 validation error for ModelConfig",
        "Value error, User-specified max_model_len (40000) is greater",
        "RuntimeError: no kernel",
    ]


def test_the_first_cause_is_shown_however_far_up_it_is():
    cause = "The answer guard refuses to start: the model's think tags are not one token each."
    noise = ["(APIServer pid=9) ERROR:     raise RuntimeError(message)", *["  await self.app(scope)"] * 200]
    assert telling_lines([f"(APIServer pid=9) {cause}", *noise, "SystemExit: 3"]) == [cause]
