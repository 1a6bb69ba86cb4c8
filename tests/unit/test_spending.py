from coord import Lock, Rate, resources
from coord.session.spending import EXACT, Spending

DAY = 86_400_000_000


def told(spending, horizon):
    return [(resources.unpack(op.args[2])[0].weight, op.args[3]) for op in spending.since(horizon)]


def test_a_few_grants_are_kept_exactly():
    spending = Spending()
    for token in (10, 11, 12):
        spending.add([Lock("k").need(), Rate("r", 9, 86400, 2).need()], token)
    assert sorted(told(spending, 10)) == [(2, 11), (2, 12)]
    spending.forget(DAY + 11)
    assert told(spending, 0) == [(2, 12)]


def test_many_grants_take_bounded_room_and_no_unit_returns_early():
    spending, needs, count = Spending(), [Rate("r", 10**6, 86400).need()], 100_000
    gap = DAY // count
    for i in range(count):
        spending.add(needs, (i + 1) * gap)
    assert len(told(spending, 0)) <= 2 * EXACT
    assert sum(weight for weight, _ in told(spending, 0)) == count
    known = 40_050
    assert 0 <= sum(weight for weight, _ in told(spending, known * gap)) - (count - known) <= count / 1000
