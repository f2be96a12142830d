"""The newest vLLM with a tiny DFlash2 drafter, on a disposable host."""

import re

from benchmarks.rebuild import hub
from rehearsal import scene
from tests.support.vllm import NEWEST, make_drafter, make_standin

FOLDER = "/srv/drafter"
FROM_A_FOLDER = {
    "spark_vllm_version": NEWEST,
    "spark_speculative_method": "dflash",
    "spark_speculative_tokens": 7,
    "spark_draft_model": FOLDER,
}
FROM_THE_HUB = FROM_A_FOLDER | {
    "spark_draft_model": "any/1-0",  # the scripted hub's name for its folder, with 1 MB of padding
    "spark_hf_endpoint": f"http://127.0.0.1:{hub.PORT}",
    "spark_proxy": None,
}


def make(folder):
    """A drafter for the stand-in that `scene.place_standin` places."""
    return make_drafter(make_standin(folder / "model", f"--answer={scene.ANSWER}"), folder / "drafter")


def place_drafter(box, drafter):
    for path in drafter.iterdir():
        box.sh(f"mkdir -p {FOLDER}; cat >{FOLDER}/{path.name}", path.read_bytes())


def assert_drafts_on_the_newest(box):
    assert box.vllm_version() == NEWEST
    assert re.search(r"^vllm:spec_decode_num_accepted_tokens_total\S* [1-9]", box.request("/metrics"), re.MULTILINE)
