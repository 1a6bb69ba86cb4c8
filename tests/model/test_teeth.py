"""The reference notices an engine that has been broken on purpose."""

import shutil

import pytest

from coord.protocol import script
from tests.model.machine import Everything, explore

# The text, what replaces it, the complaint, and the rules to draw from, which are few so that it comes soon.
MUTATIONS = {
    "a newcomer overtakes": ("free and res.waiting == 0 and", "free and", "P2", "crowd release"),
    "a weight is ignored": ("res.used + need.weight <= limit", "res.used < limit", "P1:", "crowd"),
    "a release wakes nobody": ("if ns.unserved then", "if false then", "P4", "crowd release"),
    "a rate wakes nobody": (".wake(res, due)", ".visit(res, due)", "P4", "crowd wait"),
    "a repeated call runs": ("if sequence == last then", "if false then", "P8", "crowd send_again"),
    "grants do not pause": ("ns.may_grant = ns.paused == 0", "ns.may_grant = true", "P1:", "fail_over"),
    "a closed inbox is served": ("(lease))[2] > 0", "(lease))[2] >= 0", "P5", "crowd leave_or_return release"),
    "an index entry leaks": ("call('ZREM', INDEX, 'c' .. lease)", "", "P13", "crowd"),
    "a cycle is missed": ("if not on_cycle(start) then return end", "do return end", "deadlock", "cross"),
    "a stale report counts": (" or job.token ~= row[2]", "", "P6|P9|P1:", "enqueue report_a_stale_delivery"),
    "no worker is woken": ("nudges.send()", "", "P9", "enqueue"),
}


@pytest.mark.parametrize("name", MUTATIONS)
def test_a_broken_engine_is_noticed(redis, name, tmp_path):
    old, new, complaint, rules = MUTATIONS[name]
    folder = shutil.copytree(script.lua_folder(), tmp_path / "lua")
    files = [path for path in folder.rglob("*.lua") if old in path.read_text()]
    assert files, "the engine has changed; give this mutation the new text"
    for path in files:
        path.write_text(path.read_text().replace(old, new))
    others = {rule.function.__name__ for rule in Everything.setup_state().rules} - set(rules.split())
    machine = type("Narrow", (Everything,), dict.fromkeys(others))
    with pytest.raises(AssertionError, match=complaint):
        explore(machine, redis, 500, source=script.linked(folder).encode())
