"""What vLLM decides from the template's source, asked inside the server, since importing vLLM takes ten seconds."""

import json

from sparkwright.template.source import export

MARK = "Decided from the template: "


class Logger:
    """A middleware that logs the decisions for the full and the minified template, and passes every request on."""

    def __init__(self, app):
        from vllm.renderers import hf

        self.app = app
        decisions = [
            [
                hf._detect_content_format(source, default="string"),
                hf._detect_developer_role_support(source),
                sorted(hf._resolve_chat_template_kwargs(source)),
            ]
            for source in (export(), export("qwen3.6", minified=True))
        ]
        print(MARK + json.dumps(decisions), flush=True)

    async def __call__(self, scope, receive, send):
        await self.app(scope, receive, send)
