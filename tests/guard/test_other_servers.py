"""Stock vLLM, and the guard under other settings. Each class has a server of its own."""

import pytest
import requests

from tests.guard.clients import APIS, CAUSES, TOOL, TOOL_SCHEMA, ask, both_ways, budget_spent, call, chat, repairs
from tests.guard.crowd import with_another_key
from tests.guard.dialects import Chat, events, post
from tests.guard.hasty import CALLS, OTHER_TOOL, REST_OF_THE_CALL, calls_at_each_budget, finish_a_call, offering
from tests.guard.images import picture_server, with_image
from tests.guard.neighbours import SPENT_BUDGETS, complete, thought_beside
from tests.guard.script import ANSWER, BRIEF, BUDGETS, DRAFTS, HASTY, QUITS, SETTINGS
from tests.support.vllm import ServerExited, make_standin, serve

pytestmark = pytest.mark.slow
# Several tokens in each piece of a stream, even where the text is too new for ngram to draft it.
IN_STEPS = ("--stream-interval", "4")
# vLLM takes one extension of its workers, so a user's own displaces the guard's. Any class will do.
USERS_EXTENSION = ("--worker-extension-cls", "contextlib.ContextDecorator")
CURED_BY = dict(
    zip(CAUSES, ["budget", "rescue", "rescue", "stop_strings", "thinking_off", "thinking_off"], strict=True)
)


def answers(server):
    return {
        (cause, api, stream): ask(server, api, stream=stream, **CAUSES[cause]).content
        for cause in CAUSES
        for api in APIS
        for stream in (False, True)
    }


def expected(*repairs_on):
    def answered(cause, api, stream):
        # vLLM's streaming parser does read the prompt, though /v1/responses then closes with a second parse.
        unaided = CURED_BY[cause] == "thinking_off" and stream and api != "responses"
        return unaided or CURED_BY[cause] in repairs_on

    cells = [(cause, api, stream) for cause in CAUSES for api in APIS for stream in (False, True)]
    return {cell: ANSWER if answered(*cell) else "" for cell in cells}


@pytest.fixture(scope="class")
def own(request, moody):
    options = request.cls.options
    with serve(moody, *options.get("args", ()), guard=options["guard"], settings=SETTINGS | DRAFTS) as running:
        yield running


@pytest.mark.faults
class TestStock:
    options = {"guard": False}  # noqa: RUF012

    def test_the_answers_are_empty(self, own):
        assert answers(own) == expected()

    def test_the_budget_corrupts_a_call(self, own):
        assert ask(own, "chat", HASTY, tools="auto", thinking_token_budget=-1).calls == CALLS
        tools = [{"type": "function", "function": {"name": TOOL}}]
        replies = [chat(own, HASTY, tools=tools, thinking_token_budget=budget).json() for budget in range(8, 20)]
        calls = [made["function"] for reply in replies for made in reply["choices"][0]["message"]["tool_calls"]]
        assert any("<tool_call" in made["arguments"] for made in calls)

    def test_a_cut_call_passes_for_whole_and_cannot_be_sent_back(self, own):
        assert not ask(own, "chat", "Hello", tools="auto", effort="none", max_tokens=14).cut_short
        assert "Unterminated string" in post(own, "/tokenize", [Chat().call('{"room": "B1')]).text

    def test_a_media_url_is_fetched(self, own):
        with picture_server() as (port, fetched):
            chat(own, with_image(BRIEF, f"http://127.0.0.1:{port}/cat.png"))
        assert fetched == ["/cat.png"]


class TestBudgetAndStopStringsWithAnOpenerDoor:
    options = {  # noqa: RUF012
        "args": (*IN_STEPS, *USERS_EXTENSION, "--limit-mm-per-prompt", '{"image": 5}'),
        "guard": {
            "repairs": ["budget", "stop_strings"],
            "public_metrics": True,
            "media_domains": ["127.0.0.1"],
            "share_prefix_cache": True,
        },
    }

    def test_only_those_repairs_are_made(self, own):
        assert answers(own) == expected("budget", "stop_strings")
        assert repairs(own, "rescue") == repairs(own, "thinking_off") == 0

    @pytest.mark.parametrize("api", APIS)
    def test_a_stop_string_in_the_same_step_as_the_closing_tag(self, own, api):
        for max_tokens in range(20, 28, 2):  # moves the tag through each place in a step
            assert ask(own, api, "Hello", stream=True, max_tokens=max_tokens, stop=["m", "is "]).content == "Par"

    def test_a_users_own_worker_extension_leaves_the_tracking_to_vllm(self, own):
        assert "SparingTracker" not in own.log.read_text()
        assert budget_spent(ask(own, "chat", "Hello", thinking_token_budget=21)) == 21

    @pytest.mark.parametrize("neighbour", SPENT_BUDGETS)
    def test_vllms_own_tracker_is_handed_no_spent_budget(self, own, neighbour):
        assert thought_beside(own, SPENT_BUDGETS[neighbour]) == BUDGETS["medium"]

    def test_a_spent_budget_still_holds_in_a_chat_but_is_dropped_from_a_raw_prompt(self, own):
        reply = ask(own, "messages", "Hello", thinking={"type": "disabled"})
        assert (reply.reasoning, reply.content) == ("", ANSWER)
        assert "</think>" not in complete(own, "<think>\n", 0)

    @pytest.mark.parametrize("api", APIS)
    @both_ways
    def test_a_call_that_vllms_own_tracker_interrupts_arrives_whole(self, own, api, stream):
        assert all(calls == CALLS for calls in calls_at_each_budget(own, api, stream, every=6))

    def test_an_interrupted_call_has_the_tokens_of_an_undisturbed_one(self, own):
        def reply(budget):
            tools = offering("chat", [OTHER_TOOL])["extra"]
            found = chat(own, HASTY, thinking_token_budget=budget, logprobs=True, top_logprobs=1, n=2, **tools).json()
            tokens = [[entry["token"] for entry in choice["logprobs"]["content"]] for choice in found["choices"]]
            return tokens, found["usage"]

        assert reply(16) == reply(-1)

    def test_an_interrupted_call_under_a_grammar_arrives_whole(self, own):
        strict = offering("chat", [{"name": TOOL, "parameters": TOOL_SCHEMA, "strict": True}])
        assert all(calls == CALLS for calls in calls_at_each_budget(own, "chat", True, every=6, **strict))

    def test_a_call_begun_in_the_prompt_is_left_alone(self, own):
        assert finish_a_call(own) == REST_OF_THE_CALL

    def test_keys_share_the_prefix_cache(self, own):
        replies = [post(person, "/v1/responses", "Shared words. " * 30) for person in (own, with_another_key(own))]
        assert [reply.json()["usage"]["input_tokens_details"]["cached_tokens"] > 0 for reply in replies] == [
            False,
            True,
        ]

    def test_allowed_token_ids_are_refused_where_the_guard_cannot_keep_them_apart(self, own):
        assert "could bind another client's reply" in chat(own, "Hello", allowed_token_ids=[65]).text

    def test_metrics_are_public(self, own):
        assert "sparkwright_guard_repairs_total" in requests.get(f"{own.url}/metrics", timeout=60).text
        assert requests.get(f"{own.url}/v1/models", timeout=60).status_code == 401

    def test_a_users_own_limit_on_images_holds(self, own):
        assert chat(own, [Chat().image(shade) for shade in range(5)]).ok
        assert "limit is 5" in chat(own, [Chat().image(shade) for shade in range(6)]).text

    def test_only_the_allowed_domain_is_fetched_even_by_redirect(self, own):
        with picture_server() as (port, fetched):
            urls = [
                f"http://127.0.0.1:{port}/cat.png",
                f"http://localhost:{port}/dog.png",
                f"http://127.0.0.1:{port}/moved",
            ]
            assert [chat(own, with_image(BRIEF, url)).ok for url in urls] == [True, False, False]
        assert fetched == ["/cat.png", "/moved"]


@pytest.mark.faults
class TestRescueAndThinkingOff:
    options = {"args": IN_STEPS, "guard": {"repairs": ["rescue", "thinking_off"]}}  # noqa: RUF012

    def test_only_those_repairs_are_made(self, own):
        assert answers(own) == expected("rescue", "thinking_off")
        assert repairs(own, "budget") == repairs(own, "stop_strings") == 0

    @both_ways
    def test_a_clients_own_budget_leaves_a_call_whole(self, own, stream):
        found = calls_at_each_budget(own, "chat", stream, every=3, stop=["a stop string that holds text back"])
        assert all(calls == CALLS for calls in found)

    def test_an_endless_thought_ends_in_length(self, own):
        assert ask(own, "chat", "Hello").cut_short

    def test_the_engines_own_stop_strings_do_not_hide_an_answer(self, own):
        for prompt in (BRIEF, QUITS):  # the engine holds text back for a long stop string, splitting the closing tag
            assert ask(own, "chat", prompt, stream=True, stop=["never said"]).content == ANSWER


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return make_standin(tmp_path_factory.mktemp("plain"))


def test_without_a_reasoning_parser_there_are_the_door_and_the_mending_of_requests(plain):
    with serve(plain, settings={"spark_reasoning_parser": "none", "spark_tool_parser": "none"}) as server:
        assert ask(server, "chat", "Hello", max_tokens=3).content == "Hmm, let me"
        assert chat(server, "", messages=[Chat().call('{"room": "B1')], tools=[], max_tokens=1).ok
        cut = events(post(server, "/v1/responses", "Hello", stream=True))
        assert cut[-1]["type"] == "response.incomplete"
        assert call(server, "POST", "/v1/completions", json={"prompt": "Hello", "max_tokens": 1}).ok
        assert requests.post(f"{server.url}/invocations", json={"prompt": "Hello"}, timeout=60).status_code == 401


@pytest.mark.faults
def test_a_parser_that_works_otherwise_stops_the_server_from_starting(plain):
    refusal = "The answer guard refuses to start: the reasoning parser does not follow enable_thinking"
    with pytest.raises(ServerExited, match=refusal), serve(plain, settings={"spark_reasoning_parser": "deepseek_r1"}):
        pass
