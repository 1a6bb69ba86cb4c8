"""Random histories, judged by the reference after every step. This has the steps that all of them take."""

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from coord import Lock, Rate, Semaphore
from tests.model.network import TERM
from tests.model.rig import SECOND, Refused, Rig
from tests.model.world import World

LOCKS = [Lock("a"), Lock("b"), Lock("a", shared=True), Lock("b", shared=True)]
SEMAPHORES = [Semaphore("s", 2), Semaphore("s", 2, 2), Semaphore("s", 4), Semaphore("t", 3), Semaphore("t", 3, 2)]
RATES = [Rate("r", 2, 2), Rate("r", 2, 2, 2), Rate("r", 3, 5), Rate("u", 1, 1)]
RESOURCES = LOCKS + SEMAPHORES + RATES

choice = st.integers(0, 11)
one = st.sampled_from(RESOURCES)
several = st.lists(one, min_size=1, max_size=3, unique_by=lambda resource: resource.name)
short = st.sampled_from([0, 0, 0, SECOND // 2, 2 * SECOND])


class Base(RuleBasedStateMachine):
    servers = (None, None, None)

    def __init__(self, redis, mutation):
        super().__init__()
        self.world = World(Rig(redis, mutation))
        self.model, self.rig, self.sound = self.world.model, self.world.rig, False
        self.world.lagging_claims = True
        self.operator = self.world.join(b"operator")
        tasks = [(b"x", b"y"), (b"x", b"y"), (b"x",)]
        self.clients = [self.world.join(b"c%d" % i, server, tasks[i]) for i, server in enumerate(self.servers)]

    @invariant()
    def nobody_is_stranded(self):
        self.world.tick()
        self.sound = True

    def step(self, items=(None,), index=0):
        """Begins a step on one of the items. With none, the step does nothing."""
        self.sound, items = False, list(items)
        return items and [items[index % len(items)]]

    def connected(self, index):
        return self.step([client for client in self.clients if client.connected], index)

    def reachable(self, requests):
        return [request for request in requests if request.client is None or request.client.connected]

    @rule(duration=st.sampled_from([1_200_000, SECOND // 3, 2_500_000, 4 * SECOND, TERM + SECOND]))
    def wait(self, duration):
        self.step()
        for _ in range(8):
            self.world.tick(duration // 8)

    @rule(who=choice, dies=st.booleans())
    def leave_or_return(self, who, dies):
        for client in self.step(self.clients, who):
            self.world.disconnect(client, dies=dies) if client.connected else self.world.reconnect(client)

    @rule(how=st.sampled_from(["lagging", "lagging", "level", "restart", "rebuild"]), first=choice)
    def fail_over(self, how, first):
        [client] = self.step(self.clients, first)
        if how == "restart":
            self.world.restart(client)
        elif how == "rebuild":
            self.world.rebuild(self.operator)
        else:
            self.world.fail_over(how == "lagging", client)

    @rule(who=choice, back=st.integers(1, 3))
    def send_again(self, who, back):
        """P8: the last call gets the same reply, an older one is refused, and neither changes anything."""
        for client in self.connected(who):
            for lease, sequence, batch, reply in client.sent[-back:][:1]:
                before = self.rig.contents()
                again, published, _ = self.rig.send(lease, sequence, *batch)
                is_last = (lease, sequence) == (client.lease, client.sequence)
                assert again == reply if is_last else isinstance(again, Refused), "P8: a call ran twice"
                assert (self.rig.contents(), published) == (before, []), "P8: a call ran twice"

    @rule(name=st.sampled_from([b"ss", b"st", b"ss", b"st", b"rr"]), limit=st.sampled_from([None, None, 0, 1, 5]))
    def set_limit(self, name, limit):
        self.step()
        self.world.set_limit(self.operator, name, limit)

    @rule()
    def audit(self):
        self.step()
        self.world.audit(self.operator)

    def teardown(self):
        try:
            if self.sound:
                self.world.audit(self.operator)
                self.world.drain(self.operator)
                self.world.check_nothing_is_left()
        finally:
            self.rig.close()


def explore(machine, redis, examples, *, start=0, mutation=None, shrink=False):
    run_state_machine_as_test(
        seed(start)(lambda: machine(redis, mutation)),
        settings=settings(
            max_examples=examples,
            stateful_step_count=40,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            phases=[Phase.generate, *[Phase.shrink] * shrink],
        ),
    )
