import pytest

from sparkwright.errors import BadInput
from sparkwright.measure.ladder import run_file
from tests.measure import runs

TAKEN = [runs.sample(text="π ≈ 3\n"), runs.sample(effort="high")]


@pytest.fixture
def path(tmp_path):
    return runs.write(tmp_path / "run.jsonl", TAKEN)


@pytest.mark.parametrize("padding", [b"", b"\0" * 9])
def test_a_write_torn_anywhere_loses_only_its_own_record(path, padding, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)
    content, added = path.read_bytes(), runs.sample(effort="xhigh")
    ends = [place for place, byte in enumerate(content) if byte == ord("\n")]
    for cut in {*range(0, len(content), 7), *ends, *(end + 1 for end in ends), content.index("π".encode()) + 1}:
        path.write_bytes(content[:cut] + padding)
        with run_file.writing(path, runs.header()) as writer:
            writer.add(added)
        whole = sum(cut >= end + bool(padding) for end in ends[1:])
        assert run_file.load(path).samples == [*TAKEN[:whole], added], cut


def test_a_file_saved_again_on_windows_is_resumed(path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    with run_file.writing(path, runs.header()) as writer:
        writer.add(TAKEN[0])
    assert run_file.load(path).samples == [*TAKEN, TAKEN[0]]


@pytest.mark.parametrize(
    "change", [{"model": "other"}, {"tasks": {"tank": "edited"}}, {"weights": "/new"}, {"max_tokens": 9}]
)
def test_a_run_is_not_resumed_with_another_setup(path, change):
    path.write_bytes(before := path.read_bytes() + b'{"torn')
    refusal = f"was measured with {next(iter(change))} .* another --save-dir"
    with pytest.raises(BadInput, match=refusal), run_file.writing(path, runs.header(**change)):
        pass
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda _: b"my notes", "is not a saved run"),
        (lambda _: b'{\n  "format": 1,\n  "runs": []\n}\n', "is not a saved run"),
        (lambda text: text.decode().encode("utf-16"), "Save it as UTF-8"),
        (lambda text: text.replace(b'"format":1', b'"format":2'), "has format 2.*Upgrade"),
        (lambda text: text.replace(b":100,", b":-1,", 1), "line 2: reasoning_tokens: .*Delete the line"),
        (lambda text: text.replace(b'"high"', b'"huge"'), "line 3: no such task or effort"),
        (lambda text: text.replace(b'{"task"', b"", 1), "line 2: not a whole JSON object"),
    ],
)
def test_a_file_that_is_not_understood_is_left_alone(path, edit, message):
    path.write_bytes(before := edit(path.read_bytes()))
    with pytest.raises(BadInput, match=message), run_file.writing(path, runs.header()):
        pass
    assert path.read_bytes() == before


def test_a_second_writer_is_refused_and_a_reader_is_not(path):
    with run_file.writing(path, runs.header()):
        with pytest.raises(BadInput, match="Another ladder is writing"), run_file.writing(path, runs.header()):
            pass
        assert run_file.load(path).samples == TAKEN


def test_a_huge_file_is_refused_unread(path):
    with path.open("ab") as file:
        file.truncate(1 << 40)
    with pytest.raises(BadInput, match="at most 256 MiB"):
        run_file.load(path)
