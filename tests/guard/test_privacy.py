"""One key learns nothing of another's requests and cannot change its replies, and vLLM's advisories are closed."""

import base64

import pytest
import requests

from tests.guard.clients import ask, call, metric
from tests.guard.crowd import await_engine, sent, with_another_key
from tests.guard.dialects import GENERATING, Chat, dialect
from tests.guard.dialects import post as converse
from tests.guard.images import EPS, FORMATS, data_url
from tests.guard.routes import BATCH, CHAT, RESPONSES, ROUTES, body_for, error_of, post, refusal
from tests.guard.script import ANSWER, BRIEF

pytestmark = [pytest.mark.slow, pytest.mark.newest_in_faults]
SECRET = "The salary is a secret. " * 12  # some blocks of the cache


def cached_tokens(server, path, **fields):
    """Counted by the engine, as only some routes report them."""
    body = body_for(server, path, SECRET, max_tokens=2, max_output_tokens=2) | fields
    if path == BATCH:
        del body["messages"][1:]
    before = metric(server, "vllm:prefix_cache_hits_total")
    assert (reply := post(server, path, body)).ok, reply.text
    return metric(server, "vllm:prefix_cache_hits_total") - before


@pytest.mark.parametrize("salt", [{}, {"cache_salt": "guessed"}], ids=["plain", "salted"])
@pytest.mark.parametrize("path", ROUTES)
def test_a_key_finds_its_own_prompt_in_the_cache_and_no_other_key_does(server, path, salt):
    ada, bob = with_another_key(server), with_another_key(server)
    assert [cached_tokens(person, path, **salt) > 0 for person in (ada, bob, ada)] == [False, False, True]


@pytest.mark.newest
def test_a_reply_confirms_no_guess(server):
    ada, bob = with_another_key(server), with_another_key(server)
    body = body_for(server, RESPONSES, SECRET, max_output_tokens=2)
    usages = [post(person, RESPONSES, body).json()["usage"] for person in (ada, bob, ada)]
    assert [usage["input_tokens_details"]["cached_tokens"] > 0 for usage in usages] == [False, False, True]


def test_a_clients_own_salt_still_divides_its_cache(server):
    ada = with_another_key(server)
    assert [cached_tokens(ada, CHAT, cache_salt=salt) > 0 for salt in "aba"] == [False, False, True]


@pytest.mark.newest
def test_an_image_is_known_by_its_content_and_not_by_its_uuid(server):
    def identity(shade, **named):
        reply = converse(server, f"{CHAT}/render", [Chat().user(Chat().image(shade) | named)])
        return reply.json()["features"]["mm_hashes"]["image"]

    assert identity(1) == identity(1, uuid="photo") != identity(2, uuid="photo")


@pytest.mark.newest
@pytest.mark.parametrize("route", [CHAT, RESPONSES])
def test_a_uuid_alone_fetches_nobodys_image(server, route):
    words = dialect(route)
    image = words.image(3) | {"uuid": "adas-photo"}
    assert converse(server, route, [words.user(image)]).ok
    assert converse(with_another_key(server), route, [words.user(image | {"image_url": None})]).status_code == 400
    assert ask(server, "chat", BRIEF).content == ANSWER


def as_png(content):
    """vLLM goes by the content, whatever type the URL names."""
    return "data:image/png;base64," + base64.b64encode(content).decode()


def image_of(route, content):
    image, url = dialect(route).image(0), as_png(content)
    if "source" in image:
        return image | {"source": image["source"] | {"data": url.partition(",")[2]}}
    return image | {"image_url": url if route == RESPONSES else {"url": url}}


@pytest.mark.newest
@pytest.mark.parametrize("name", ["JPEG", "WebP", "GIF"])
def test_a_common_format_is_taken(server, name):
    assert converse(server, CHAT, [Chat().user(image_of(CHAT, FORMATS[name]))]).ok


@pytest.mark.newest
@pytest.mark.parametrize("route", [*GENERATING, "/tokenize"])
@pytest.mark.parametrize("content", [EPS, FORMATS["PPM"]], ids=["EPS", "PPM"])
def test_no_other_format_is_opened(server, route, content):
    reply = converse(server, route, [dialect(route).user(image_of(route, content))])
    assert "Send PNG, JPEG, WebP or GIF" in error_of(reply)["message"]


@pytest.mark.newest
def test_no_video_is_decoded(server):
    video = {"type": "video_url", "video_url": {"url": data_url().replace("image/png", "video/jpeg")}}
    assert "At most 0 video" in refusal(server, CHAT, body_for(server, CHAT, [video]))
    frames = {"video": {"num_frames": -1}}
    assert "`media_io_kwargs`" in refusal(server, CHAT, body_for(server, CHAT, media_io_kwargs=frames))


@pytest.mark.newest
@pytest.mark.parametrize("path", [CHAT, BATCH, "/tokenize", f"{CHAT}/render"])
def test_a_clients_template_is_not_rendered(server, path):
    assert "trust-request-chat-template" in refusal(server, path, body_for(server, path, chat_template="Hi"))


@pytest.mark.newest
@pytest.mark.parametrize("path", [*GENERATING, "/tokenize"])
@pytest.mark.parametrize(
    "options",
    [{"chat_template": "Hi"}, {"tokenize": True, "padding": "max_length", "max_length": 900}],
    ids=["template", "padding"],
)
def test_the_templates_variables_do_not_steer_the_tokenizer(server, path, options):
    assert "`chat_template_kwargs`" in refusal(server, path, body_for(server, path, chat_template_kwargs=options))


def test_allowed_token_ids_bind_no_other_request(server):
    """When Ada leaves, Bob moves up to her row of the batch, and the next request gets his."""
    endless = body_for(server, CHAT, "Hello", max_tokens=4000, thinking_token_budget=-1, stream=True)
    with sent(server, CHAT, endless) as ada:
        await_engine(server, running=1, waiting=0)
        with sent(server, CHAT, endless | {"allowed_token_ids": [65]}):
            await_engine(server, running=2, waiting=0)
            ada.close()
            await_engine(server, running=1, waiting=0)
            assert ask(server, "chat", BRIEF).content == ANSWER
    assert ask(server, "chat", BRIEF, max_tokens=3, effort="none", allowed_token_ids=[65]).content == "bbb"


@pytest.mark.newest
def test_a_key_in_a_query_string_stays_out_of_the_log(server):
    key = with_another_key(server).key
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "c3Bhcmt3cmlnaHQgdGVzdA=="
    for headers, status in (({}, 401), ({"x-api-key": key}, 404), (upgrade, 403)):
        assert requests.get(f"{server.url}/asked?key={key}", headers=headers, timeout=60).status_code == status
    log = server.log.read_text()
    assert (log.count(" /asked"), key in log) == (3, False)


@pytest.mark.newest
def test_vllm_still_gets_the_query_string(server):
    assert "starting_after" in call(server, "GET", "/v1/responses/any?starting_after=word").text
