import re

from tests.support.space import ROOT


def rules(path):
    return re.search(r"^user coord on \S+ (.+)", (ROOT / path).read_text(), re.MULTILINE)[1]


def test_the_manual_gives_the_acl_that_is_deployed():
    assert rules("docs/operations.md") == rules("deploy/redis/users.acl")
