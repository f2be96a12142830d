import json
import re
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

from host.contract.manifest import TEMPLATE, Checkpoint
from sparkwright import KIT, inventory, release
from sparkwright.errors import BadInput
from sparkwright.purpose import Purpose
from sparkwright.release import serve, shown
from sparkwright.settings import Settings
from tests.support.box import BIN
from tests.support.inventories import write

# The line that `settings --serve` showed for each of these inventories at commit ca3a8dd, the last without recipes.
BEFORE_RECIPES = Path(__file__).with_name("lines-before-recipes.jsonl").read_text().splitlines()
SHIPPED = sorted(path.stem for path in (KIT / "files/recipes").iterdir())
PLAIN = {"recipe": "plain", "model": "me/model"}


@pytest.fixture
def load(tmp_path):
    def write_and_load(variables, purpose=Purpose.DEPLOY, **recipes):
        files = {"hosts.yml": "sparks: {hosts: {one: }}", "group_vars/all.yml": variables}
        write(tmp_path, files | {f"recipes/{name}.yml": text for name, text in recipes.items()})
        return inventory.load(tmp_path, purpose=purpose)[0].settings

    return write_and_load


def flags(**settings):
    return dict(pairwise([*serve.arguments(Settings(**settings), "/weights"), None]))


@pytest.mark.parametrize("then", list(map(json.loads, BEFORE_RECIPES)))
def test_an_inventory_from_before_recipes_gives_the_same_line(tmp_path, then):
    (tmp_path / "own.jinja").write_text("text")
    settings = inventory.make_target("one", [], [], then["inventory"], tmp_path).settings
    line = shown.command_line(settings, nodes=2 if settings.cluster else 1)
    added = line.arguments.index("--scheduling-policy")  # for every model
    del line.arguments[added : added + 2]
    line.arguments[:] = [each.removesuffix(",/sparkwright/replies") for each in line.arguments]  # not logged either
    offline = ("VLLM_HAS_FLASHINFER_CUBIN", "FLASHINFER_NO_DOWNLOAD")  # added for every GB10
    environment = {name: value for name, value in line.environment.items() if name not in offline}
    address = then["arguments"].index("--host")  # which is the door's now
    del then["arguments"][address : address + 4], line.arguments[-4:]
    assert (line.arguments, environment) == (then["arguments"], then["environment"])


def test_settings_are_the_same_built_directly_from_pyinfras_host_data_and_from_an_inventory(load, tmp_path):
    from_host_data = inventory.make_target("one", [], [], {"spark_recipe": "qwen3.6-35b"}, tmp_path).settings
    assert Settings(recipe="qwen3.6-35b") == from_host_data == load("spark_recipe: qwen3.6-35b")
    assert Settings() == load("") == load("spark_recipe: qwen3.8")
    assert (Settings().max_model_len, Settings().template, Settings().reasoning_effort) == (262144, None, "medium")


def test_plain_passes_nothing_of_qwens():
    of_the_model = flags().keys() - flags(**PLAIN).keys()
    assert {flag for flag in of_the_model if flag.startswith("--")} == {
        *("--chat-template", "--default-chat-template-kwargs", "--max-model-len", "--compilation-config"),
        *("--kv-cache-dtype", "--attention-backend", "--mm-processor-kwargs", "--speculative-config"),
        *("--reasoning-parser", "--tool-call-parser", "--enable-auto-tool-choice", "--worker-extension-cls"),
        *("--no-async-scheduling", "--served-model-name=unsloth/Qwen3.8-27B-NVFP4"),
    }
    assert flags(**PLAIN)["--middleware"] == "answer_guard.AnswerGuard"


def test_mtp_drafts_get_piecewise_graphs_under_any_recipe():
    assert "PIECEWISE" in flags(**PLAIN, speculative_tokens=1)["--compilation-config"]


def test_a_plain_release_has_no_template_and_never_skips_a_check_of_its_gate():
    files = release.build(Settings(**PLAIN, gate="answer,go_task"), "a", Checkpoint("m", None, "/m", {}, 1)).files
    skipped = json.loads(files["lib/checks/skip.json"])["skip"]
    assert TEMPLATE not in files and "tools" in skipped and "go_task" not in skipped


def test_the_inventory_wins_and_a_word_takes_a_recipes_value_back(load):
    words = "spark_kv_cache_dtype: auto\nspark_max_model_len: checkpoint\nspark_template: Checkpoint\n"
    settings = load(f"{words}spark_recipe: qwen3.6-35b\nspark_speculative_tokens: 2\nspark_tool_parser:")
    assert (settings.kv_cache_dtype, settings.max_model_len, settings.template) == (None, None, "checkpoint")
    assert (settings.speculative_tokens, settings.tool_parser) == (2, "qwen3_xml")


def test_a_template_file_may_be_called_checkpoint(load, tmp_path):
    (tmp_path / "checkpoint").write_text("mine")
    assert release.template(load("spark_template: ./checkpoint")) == "mine"


def test_mappings_are_joined_key_by_key(load):
    mine = "builds_on: qwen3.6-35b\nspark_thinking_budget: 100"
    variables = "spark_recipe: mine\nspark_template_kwargs: {preserve_thinking: true}\nspark_thinking_budget: {LOW: 5}"
    settings = load(variables, mine=mine)
    assert settings.template_kwargs == {"model_family": "qwen3.6", "preserve_thinking": True}
    assert settings.thinking_budget == {"low": 5, "medium": 100, "high": 100, "xhigh": 100}


@pytest.mark.parametrize(
    ("variables", "mine", "revision"),
    [
        ("", "builds_on: qwen3.6-35b", "1355db6a052410cfd62085d94b58866fd0f2c3c5"),
        ("", "spark_model: me/model", "main"),
        ("spark_model: me/model", "spark_model: me/model\nspark_model_revision: v1", "v1"),
        ("spark_model: me/other", "spark_model: me/model\nspark_model_revision: v1", "main"),
        ("spark_model: me/other\nspark_model_revision: v2", "builds_on: qwen3.8", "v2"),
    ],
)
def test_a_pin_holds_only_for_its_own_model(load, variables, mine, revision):
    assert load(f"spark_recipe: mine\n{variables}", mine=mine).model_revision == revision


@pytest.mark.parametrize("name", ["tuned", "tuned.yml", "recipes/tuned.yml"])
def test_recipes_build_on_each_other(load, name):
    base = "builds_on: plain\nspark_model: me/model\nspark_max_num_seqs: 2\nspark_max_images: 1"
    settings = load(f"spark_recipe: {name}", base=base, tuned="format: 1\nbuilds_on: base\nspark_max_num_seqs: 8")
    assert (settings.recipe, settings.max_num_seqs, settings.max_images) == ("tuned", 8, 1)
    assert (settings.model, settings.template) == ("me/model", "checkpoint")


def test_a_recipe_with_a_shipped_name_replaces_it_but_not_under_other_shipped_ones(load):
    assert load("", **{"qwen3.8": "spark_max_num_seqs: 2"}) == Settings(max_num_seqs=2)
    assert load("spark_recipe: qwen3.6-35b") == Settings(recipe="qwen3.6-35b")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("spark_max_num_seq: 2", "spark_max_num_seq: no such setting. Did you mean spark_max_num_seqs"),
        ("max_num_seqs: 2", "max_num_seqs: a recipe holds only settings that start with spark_"),
        ("spark_max_model_len: 32k", "spark_max_model_len: it must be a valid integer"),
        ("spark_max_model_len: 010", "a leading 0"),
        ("spark_template: absent.jinja", "spark_template: name a UTF-8 file"),
        ("spark_template_kwargs: {reasoning_effort: low}", "set spark_reasoning_effort"),
        ("spark_speculative_tokens: 4", "spark_speculative_tokens: set it to 3 or less"),
        ("spark_skip_checks: tool", "spark_skip_checks: name one or more of health"),
        ("spark_recipe: plain", "write builds_on"),
        ("spark_cluster: pair", "Set it in the inventory"),
        ("builds_on: qwen38", "builds_on: no such recipe. There are: gemma4-26b, gpt-oss-120b,"),
        ("builds_on: [plain]", "builds_on: write it as text"),
        ("nodes: two", "nodes: write how many Sparks it needs"),
        ("nodes: 0", "nodes: write how many Sparks it needs"),
        ("format: 2", "this kit reads format 1"),
        ("\tspark_port: 8001", "Replace the tab"),
    ],
)
def test_a_mistake_in_a_recipe_names_its_file_line_and_remedy(load, tmp_path, line, message):
    with pytest.raises(BadInput) as error:
        load("spark_recipe: other\nspark_template_kwargs: {a: 1}", mine=f"about: x\n{line}\n", other="builds_on: mine")
    assert str(error.value).startswith(f"{tmp_path}/recipes/mine.yml:2: ")
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ("spark_recipe: Plain", "group_vars/all.yml:1: spark_recipe: no such recipe. .* Did you mean plain"),
        ("spark_recipe: ../hosts", "group_vars/all.yml:1: spark_recipe: no such recipe"),
        ("spark_recipe: plain", "group_vars/all.yml:1: spark_model: this recipe leaves it to you"),
        ("spark_recipe: plain\nspark_model: a/b\nspark_gate: tools", "all.yml:1: spark_tool_parser: the tools check"),
        ("spark_recipe: qwen3.8-flash-next", "all.yml:1: spark_recipe: it needs 2 Sparks. Give them the same spark_cl"),
        ("spark_recipe: large", "all.yml:1: spark_recipe: it needs 2 Sparks"),
        ("spark_recipe: blank", "recipes/blank.yml: this recipe is empty"),
        ("spark_recipe: egg", "recipes/hen.yml:1: builds_on: egg builds on hen in turn"),
    ],
)
def test_a_recipe_that_cannot_be_used(load, variables, message):
    with pytest.raises(BadInput, match=message):
        load(variables, egg="builds_on: hen", hen="builds_on: egg", blank="", large="builds_on: qwen3.8-flash-next")


def test_a_broken_recipe_does_not_stand_in_the_way_of_a_rescue(load, capsys):
    assert load("spark_recipe: mine\nspark_cluster: pair", Purpose.RESCUE, mine="[").cluster == "pair"
    assert "Going on without it" in capsys.readouterr().err


@pytest.mark.parametrize("name", [name for name in SHIPPED if name != "plain"])
def test_a_shipped_recipe_is_pinned_runs_no_remote_code_and_has_no_contradiction(load, name):
    settings = load("spark_recipe: mine", mine=f"builds_on: {name}\nnodes: 1")
    assert re.fullmatch("[0-9a-f]{40}", settings.model_revision)
    assert "--trust-remote-code" not in serve.arguments(settings, "/weights")


@pytest.fixture
def recipes(tmp_path):
    def run(*arguments):
        command = [BIN / "sparkwright", "recipes", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_each_shipped_recipe_has_its_notes_and_a_row_of_the_table(recipes):
    shipped = json.loads(recipes("--json").stdout)
    assert next(iter(shipped)) == "qwen3.8" and sorted(shipped) == SHIPPED
    assert all(each[note] for each in shipped.values() for note in ("purpose", "about", "source", "run", "not_run"))
    table = recipes().stdout
    assert re.search(r"^qwen3.8-flash-next +The largest Qwen, with images +124 GiB +2 +40 to 65$", table, re.MULTILINE)
    assert "this kit has measured none" in table and max(map(len, table.splitlines())) <= 100


def test_the_command_lists_a_recipe_without_its_secrets_and_names_a_broken_one(load, recipes):
    mine = "format: 1\nabout: For the team.\nbuilds_on: qwen3.6-35b\nspark_extra_env: {A: SECRET}"
    load("", mine=mine, broken="spark_port: 1")
    table, as_json, notes = recipes("-i", "."), recipes("-i", "hosts.yml", "--json"), recipes("mine", "-i", ".")
    assert (table.returncode, as_json.returncode, notes.returncode) == (2, 2, 0)
    assert "recipes/broken.yml:1: spark_port" in table.stderr
    assert re.search(r"^mine +For the team. +1 *$", table.stdout, re.MULTILINE)  # another's speed is not its own
    assert "SECRET" not in table.stdout + as_json.stdout + notes.stdout and "builds on: qwen3.6-35b" in notes.stdout
    assert json.loads(as_json.stdout)["mine"]["settings"]["spark_model"] == "nvidia/Qwen3.6-35B-A3B-NVFP4"


def test_a_misspelt_name_gets_the_nearest(recipes):
    result = recipes("gemma4")
    assert result.returncode == 2 and "Did you mean gemma4-26b?" in result.stderr
    assert result.stderr.startswith("gemma4: no such recipe.")  # and no setting is to blame
