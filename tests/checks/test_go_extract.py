import pytest

from checks.go.extract import implementation
from tests.checks.programs import CACHE_GO

DRAFT = CACHE_GO.replace("Back()", "Front()")
OWN_TESTS = 'package cache\n\nimport "testing"\n\nfunc TestGet(t *testing.T) { New[int, int](1, 0).Missing() }\n'
EXAMPLE = 'package main\n\nfunc main() {\n\tc := cache.New[string, int](2, 0)\n\tc.Set("a", 1)\n}\n'
EXCERPT = CACHE_GO[CACHE_GO.index("func New[") : CACHE_GO.index("func (c *Cache[K, V]) Get")]


def fenced(*blocks, fence="```", tag="go"):
    return "".join(f"Here is `func New[K, V]` again:\n\n{fence}{tag}\n{block}{fence}\n\n" for block in blocks)


ANSWERS = {
    "with its tests": fenced(CACHE_GO, OWN_TESTS),
    "tests first": fenced(OWN_TESTS, CACHE_GO),
    "with an example": fenced(CACHE_GO, EXAMPLE) + fenced("go test -race\n", tag="sh"),
    "after a draft": fenced(DRAFT, OWN_TESTS, CACHE_GO),
    "before an excerpt": fenced(CACHE_GO, EXCERPT, "package cache\n\n" + EXCERPT),
    "both files in one block": fenced(CACHE_GO + OWN_TESTS),
    "another package": fenced(CACHE_GO.replace("package cache", "package lru")),
    "a file name as the tag": fenced(CACHE_GO, tag="go title=cache.go"),
    "tildes": fenced(CACHE_GO, fence="~~~~", tag=""),
    "CRLF": fenced(CACHE_GO).replace("\n", "\r\n"),
    "never closed": f"```go\n{CACHE_GO}",
    "no fence": CACHE_GO,
}


@pytest.mark.parametrize("answer", ANSWERS.values(), ids=ANSWERS)
def test_the_final_implementation_is_found(answer):
    assert implementation(answer) == [CACHE_GO]


def test_an_implementation_in_two_files_is_kept_whole():
    at = CACHE_GO.index("func (c *Cache[K, V]) Stats")
    first, second = CACHE_GO[:at], "package cache\n" + CACHE_GO[at:]
    assert implementation(fenced(first, second, OWN_TESTS, "package cache\n\nfunc demo() {}\n")) == [first, second]


def test_prose_and_tests_are_no_implementation():
    assert implementation(fenced(OWN_TESTS, EXAMPLE)) == []
