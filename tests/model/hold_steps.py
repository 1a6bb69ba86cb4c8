"""The steps of clients in random histories."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from coord import Lock, Rate
from coord.protocol import ops
from tests.model.machine import LOCKS, RATES, RESOURCES, Base, choice, one, several, short
from tests.model.rig import SECOND


class Holds(Base):
    """Requests for one resource each, where the promises leave no choice."""

    @rule(who=choice, wanted=st.lists(one, min_size=1, max_size=3), term=short, wait=st.sampled_from([1, 1, 1, 0]))
    def ask(self, who, wanted, term, wait):
        for i, resource in enumerate(wanted):
            for client in self.connected(who + i):
                self.world.ask(client, resource, term=0 if isinstance(resource, Rate) else term, wait=bool(wait))

    @rule(who=choice, resource=one, others=st.integers(2, 4))
    def crowd(self, who, resource, others):
        alike = [other for other in RESOURCES if other.name == resource.name]
        for i in range(others):
            for client in self.connected(who + i):
                self.world.ask(client, alike[(who + i) % len(alike)])

    @rule(which=choice)
    def release(self, which):
        for hold in self.step(self.reachable(self.model.holds), which):
            self.model.unnoticed -= {key for key in hold.keys if not key[1]}
            self.world.release(hold, hold.client or self.operator)

    @rule(which=choice)
    def stop_waiting(self, which):
        for request in self.step(self.reachable(self.model.waiting), which):
            self.world.release(request)

    @rule(which=choice)
    def release_what_is_anothers(self, which):
        for hold in self.step([hold for hold in self.model.holds if hold.client], which):
            assert not self.world.call(self.operator, ops.release(hold.id)), "P6"

    @rule(which=choice, term=st.sampled_from([SECOND, 20 * SECOND]), detach=st.booleans())
    def extend(self, which, term, detach):
        for hold in self.step([hold for hold in self.reachable(self.model.holds) if not hold.needs[0].period], which):
            self.world.extend(hold.client or self.operator, hold, term, detach=detach)

    @rule(which=choice)
    def revoke(self, which):
        for hold in self.step(self.reachable(self.model.holds), which):
            self.world.revoke(self.operator, hold)


class Nested(Holds):
    """Requests for several resources, and owners that wait while they hold."""

    @rule(who=choice, requests=st.lists(several, min_size=1, max_size=3), wait=st.sampled_from([1, 1, 1, 0]))
    def ask_for_several(self, who, requests, wait):
        for i, wanted in enumerate(requests):
            for client in self.connected(who + i):
                self.world.ask(client, *wanted, wait=bool(wait))

    @rule(which=choice, requests=st.lists(several | st.sampled_from(LOCKS).map(lambda r: [r]), min_size=1, max_size=3))
    def ask_while_holding(self, which, requests):
        for i, wanted in enumerate(requests):
            kept = [request.keeps for request in self.model.waiting]
            for hold in self.step(
                [h for h in self.reachable(self.model.holds) if h.client and h not in kept], which + i
            ):
                if others := [resource for resource in wanted if resource.need().name not in dict(hold.keys)]:
                    self.world.ask(hold.client, *others, keeps=hold)

    @rule(who=choice, shared=st.lists(st.sampled_from([False, False, True]), min_size=4, max_size=4))
    def cross(self, who, shared):
        """Two owners take a lock each, and then ask for each other's."""
        a, b, then_b, then_a = (Lock(name, shared=mode) for name, mode in zip("abba", shared, strict=True))
        holds = [self.world.ask(client, lock) for i, lock in enumerate((a, b)) for client in self.connected(who + i)]
        for hold, wanted in zip(holds, (then_b, then_a), strict=False):
            if hold in self.model.holds:
                self.world.ask(hold.client, wanted, keeps=hold)


class Rates(Base):
    """Several periods of one name, true costs, pauses and an operator's limits."""

    @rule(who=choice, requests=st.lists(st.sampled_from([*([rate] for rate in RATES), RATES[1:]]), max_size=3))
    def spend(self, who, requests):
        for i, wanted in enumerate(requests):
            for client in self.connected(who + i):
                self.world.ask(client, *wanted)

    @rule(which=choice, cost=st.integers(0, 4))
    def settle(self, which, cost):
        for hold in self.step([hold for hold in self.reachable(self.model.holds) if hold.needs[-1].period], which):
            self.world.settle(self.operator, hold, hold.needs[-1].name, cost)
            self.world.release(hold, hold.client or self.operator)

    @rule(name=st.sampled_from([b"rr", b"ru"]), duration=st.sampled_from([SECOND // 2, 3 * SECOND, 0]))
    def pause(self, name, duration):
        self.step()
        self.world.pause_rate(self.operator, name, duration) if duration else self.world.resume_rate(
            self.operator, name
        )

    @rule(which=choice, limit=st.sampled_from([None, 0, 1, 5]))
    def set_limit_of_a_period(self, which, limit):
        for need in self.step(
            [need for each in self.model.eligible() for need in each.needs[:1] if need.period], which
        ):
            self.world.set_limit(self.operator, need.name, limit, need.period)
