import os
import subprocess

import pytest

from sparkwright.ssh import questions, terminal
from tests.support.box import until


@pytest.fixture
def login(monkeypatch):
    monkeypatch.setattr(terminal, "is_there", lambda: True)
    monkeypatch.setattr(terminal, "ask_secret", lambda question: "typed")
    monkeypatch.setattr(terminal, "ask", lambda question: f"{len(question.splitlines())} lines")
    return questions.Login("spark", "me@box", "stated", None)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("me@box's password: ", "stated"),
        ("(me@box) Password: ", "stated"),
        ("me@gate's password: ", "typed"),
        ("(me@box) New password: ", "typed"),
        ("(me@box) One-time password (OATH) for `me': ", "typed"),
    ],
)
def test_the_password_answers_only_the_question_for_it(login, question, answer):
    assert login.answer(question, wants_consent=False) == answer


@pytest.mark.parametrize("shell", ["sh", "bash"])  # macOS's sh is bash
def test_a_question_of_many_lines_is_asked_whole(login, tmp_path, shell):
    command = [shell, questions.ASKPASS, "A line\n" * 999 + "Are you sure (yes/no)? "]
    environment = os.environ | questions.environment(tmp_path)
    with (
        questions.answering(login, tmp_path) as answer_any,
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as asking,
    ):
        until(lambda: answer_any() or asking.poll() is not None, 10, every=0)
        assert asking.stdout.read() == b"1000 lines\n"
