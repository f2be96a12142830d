"""The candidates, the plan, and the winner's way into the inventory."""

import json
import shlex

import pytest

from sparkwright import inventory
from sparkwright.errors import BadInput, Failure
from sparkwright.measure import workloads
from sparkwright.reports import tune_text
from sparkwright.reports.tune_page import tune_page
from sparkwright.tune import candidates, plan, progress, recipe, results
from sparkwright.tune.search import Unsuitable
from tests.measure.conftest import command  # noqa: F401
from tests.measure.pages import MARKUP, Page
from tests.support.inventories import write
from tests.tune.lab import Lab

HOSTS = "sparks: {hosts: {spark1: , spark2: }}"
SHIPPED = candidates.read(candidates.SHIPPED)
WINNER = {"spark_max_num_seqs": 32, "spark_extra_args": ["--max-num-batched-tokens", "4096"]}


def choices_of(folder, files=(), streams=4, asked_for=(), known=SHIPPED):
    write(folder, {"hosts.yml": HOSTS, **dict(files)})
    return candidates.Choices(inventory.load(folder)[0], streams, known, asked_for)


def with_settings(folder, text, **options):
    return choices_of(folder, {"group_vars/all.yml": text}, **options)


@pytest.mark.parametrize(
    ("settings", "name", "reason"),
    [
        ("", "mtp", "would change nothing"),
        ("", "streams", "would change nothing"),
        ("", "ngram", "does not apply where spark_speculative_tokens is 3"),
        ("", "mtp-4", "refused. spark_speculative_tokens: set it to 3 or less"),
        ("", "bfloat16-state", "add --also bfloat16-state"),
        ("spark_recipe: qwen3.6-35b", "dflash", "does not apply where spark_model is nvidia/"),
        ("spark_platform: cpu", "batch-4096", "does not apply where spark_platform is cpu"),
        ("spark_extra_args: --hf-token abc", "batch-4096", "holds a secret"),
    ],
)
def test_why_a_candidate_is_skipped(tmp_path, settings, name, reason):
    with pytest.raises(Unsuitable, match=reason):
        with_settings(tmp_path, settings).lay_over(name, {})


def test_what_a_candidate_changes(tmp_path):
    own = "spark_extra_args: --seed 1\nspark_graph_mode: auto"
    choices = with_settings(tmp_path, own, streams=32, asked_for=["nvidia-checkpoint"])
    changes = choices.lay_over("batch-4096", choices.lay_over("streams", {}))
    assert changes == WINNER | {"spark_extra_args": ["--seed", "1", *WINNER["spark_extra_args"]]}
    other = choices.settings(choices.lay_over("nvidia-checkpoint", changes))
    assert (other.model, other.served_model_name) == ("nvidia/Qwen3.8-27B-NVFP4", "unsloth/Qwen3.8-27B-NVFP4")
    assert (other.graph_mode, other.max_num_seqs) == (None, 32)
    winner = choices.lay_over("nvidia-checkpoint", changes)
    recipe.select(tmp_path, choices.target, won(choices, changes=winner)["recipe"], other)
    assert inventory.load(tmp_path)[0].settings.served_model_name == other.served_model_name


def test_mtp_over_dflash_drops_the_drafter(tmp_path):
    choices = with_settings(tmp_path, "spark_recipe: qwen3.8-fast")
    after = choices.settings(choices.lay_over("mtp", {}))
    assert (after.speculative_method, after.draft_model, after.vllm_version) == ("mtp", None, "0.36.0")


def test_a_candidate_takes_only_the_own_lines_of_a_recipe(tmp_path):
    files = {"recipes/deep.yml": "spark_speculative_tokens: 2", "group_vars/all.yml": "spark_max_model_len: 4096"}
    write(tmp_path, {"mine.txt": "knobs: {a: {b: {recipe: deep}, c: {recipe: gone}, d: {settings: {spark_gate: x}}}}"})
    choices = choices_of(tmp_path, files, known=candidates.read(tmp_path / "mine.txt"))
    assert choices.lay_over("b", {}) == {"spark_speculative_tokens": 2}
    for name, reason in (("c", "no recipe gone"), ("d", "spark_gate: .*name one or more of")):
        with pytest.raises(Unsuitable, match=reason):
            choices.lay_over(name, {})


def test_the_plan_names_downloads_conditions_and_refusals(tmp_path):
    def downloads(changes):
        if "16384" in changes.get("spark_extra_args", []):
            raise Unsuitable("It does not fit.")
        return ["Download 9 MB."] * (changes.get("spark_speculative_method") == "ngram")

    planned = plan.make(with_settings(tmp_path, "spark_recipe: qwen3.6-35b", streams=32), downloads)
    text = " ".join(" ".join(plan.lines(planned, 4, is_routed=True)).split())
    assert "spark_speculative_tokens: 4 Download 9 MB." in text and "batch-16384 Skipped. It does not fit." in text
    assert "drafts-8 If ngram leads, spark_speculative_tokens: 8" in text and "routers send this host nothing" in text
    assert "Expect about 7 starts, and 11 at most" in text


def test_the_default_recipe_needs_no_more_than_12_starts(tmp_path):
    assert plan.make(choices_of(tmp_path, streams=32), lambda _: []).most_candidates + 6 <= 12


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        ("--hours 0", "", "above 0 and up to 48"),
        ("--hours nan", "", "above 0 and up to 48"),
        ("--streams 0", "", "from 1 to 256"),
        ("--workload prose", "", "prose: No such file or directory. Name code, chat, agent"),
        ("--also fp4", "", "Those that have to be asked for are: nvidia-checkpoint"),
        ("", "", "This takes one host"),
        ("--html c.yml --candidates c.yml", "", "c.yml is read by this command"),
        ("--candidates c.yml", "a: {}", "c.yml: write `format: 1` and `knobs:`"),
        ("--candidates c.yml", "knobs: [a]", "c.yml:1: write one or more `NAME:` lines"),
        ("--candidates c.yml", "knobs:\n a:\n  b: 1", "c.yml:3: b: write `key: value` lines"),
        ("--candidates c.yml", "knobs: {a: {b: {}}}", "changes nothing"),
        ("--candidates c.yml", "knobs: {a: {b: {setting: {}}}}", "setting: a candidate has only settings"),
        ("--candidates c.yml", "knobs: {a: {b: {settings: {spark_max_num_seq: 1}}}}", "mean spark_max_num_seqs"),
        ("--candidates c.yml", "knobs: {a: {b: {settings: {spark_port: 9000}}}}", "no setting that can be tuned"),
        ("--candidates c.yml", "knobs: {a: {b: {recipe: x}}, c: {b: {recipe: y}}}", "name of its own"),
    ],
)  # fmt: skip
def test_bad_input_is_refused_before_any_connection(command, tmp_path, line, text, message):  # noqa: F811
    write(tmp_path, {"inventory/hosts.yml": HOSTS, "c.yml": text})
    result = command("tune", *shlex.split(line))
    assert (result.status, result.out) == (2, "") and message in result.err


@pytest.mark.parametrize("name", ["j.jsonl", "j.json"])
def test_a_damaged_journal_is_named(tmp_path, name):
    header = f"{progress.HEADER}\n" if name == "j.jsonl" else ""
    write(tmp_path, {name: header + '{"format": 1, "results": [{}]}'})
    with pytest.raises(BadInput, match=rf"{name}\b.*results.0.name.*Delete the file"):
        progress.load(tmp_path / "j.jsonl")


def won(choices, name="b", changes=WINNER):
    found = results.build(Lab({name: 2}, round_noise=0.02).search({"k": ["a", name]}), choices, workloads.load("chat"))
    found["winner"]["changes"] = changes
    return found | {"recipe": recipe.write(choices.target, found)}


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"group_vars/all.yml": "spark_max_num_seqs: 1\nspark_recipe: qwen3.6-35b"},
        {"host_vars/spark1.yml": "\ufeffspark_extra_args:\r\n- --seed=1\r\n# mine\r\nspark_port: 9000"},
        {"host_vars/spark1.yaml": "---\nspark_recipe: ours\n", "recipes/ours.yml": "spark_max_num_seqs: 2"},
        {"host_vars/spark1/vars.yml": "spark_max_num_seqs: 2"},
        {"hosts.yml": "sparks: {hosts: {spark1: {ansible_connection: local, spark_max_num_seqs: 2}, spark2: }}"},
    ],
    ids=["nothing set", "by a group", "BOM and CRLF", "a recipe", "a folder", "local"],
)
def test_the_winner_is_selected_for_its_host_alone_and_nothing_else_changes(tmp_path, files):
    choices = choices_of(tmp_path, files)
    other, wanted, written = inventory.load(tmp_path)[1].settings, choices.settings(WINNER), won(choices)["recipe"]
    recipe.select(tmp_path, choices.target, written, wanted)
    ours, theirs = inventory.load(tmp_path)
    assert ours.settings == wanted.model_copy(update={"recipe": "tuned-spark1-chat"}) and theirs.settings == other
    for name, text in files.items():
        assert all(line in (tmp_path / name).read_text("utf-8") for line in text.lstrip("\ufeff").splitlines())
    assert won(choices_of(tmp_path, {"hosts.yml": files.get("hosts.yml", HOSTS)}))["recipe"]["name"].endswith("chat-2")


@pytest.mark.parametrize(
    "files",
    [
        {"host_vars/spark1.json": '{"spark_port": 9000}'},
        {"host_vars/spark1/zzz.yml": "spark_recipe: qwen3.8"},
        {"host_vars/spark1.yml": "spark_max_num_seqs: &few 2\nspark_keep_releases: *few"},
    ],
)
def test_an_inventory_that_cannot_take_the_line_is_left_as_it_was(tmp_path, files):
    choices = choices_of(tmp_path, files)
    with pytest.raises(Failure, match="yourself, and deploy"):
        recipe.select(tmp_path, choices.target, won(choices)["recipe"], choices.settings(WINNER))
    assert {str(path.relative_to(tmp_path)): path.read_text() for path in tmp_path.glob("host_vars/**/*.*")} == files


def test_the_recipe_the_table_and_the_page_show_the_figures(tmp_path):
    found = won(with_settings(tmp_path, "spark_max_num_seqs: 1"), name=MARKUP)
    rate = f"{found['trials'][2]['total_tokens_per_second']['value']:,.1f}"
    comments = [
        line for line in (tmp_path / "recipes/tuned-spark1-chat.yml").read_text().splitlines() if line[0] == "#"
    ]
    assert any(rate in line for line in comments) and found["verdict"] in comments[-1]
    text = tune_text.text(json.loads(json.dumps(found)))
    assert "  spark_recipe: tuned-spark1-chat\n  spark_max_num_seqs: 32\n" in text and "group_vars/all.yml:1" in text
    page = Page(tune_page(found))
    first, *_, faster = page.all("circle")
    assert MARKUP in page.text and float(faster["cx"]) > float(first["cx"]) and float(faster["cy"]) < float(first["cy"])
    assert len([line for line in page.all("line") if "class" not in line]) == 2 * len(page.all("circle")) == 10
