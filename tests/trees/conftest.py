import pytest

from tests.support.waiting import until
from tests.worker.conftest import Fleet


class Forest(Fleet):
    def worker(self, *options, **env):
        return self.space.worker("tests.trees.tasks", *options, **env)

    def fields(self):
        """Of jobs, bodies, pages and stages."""
        contents = self.space.contents()
        return contents["jobs"] | {name for name in contents["state"] if name.startswith(b"Z")}

    def forget(self, *jobs):
        """Nothing may be left of their trees."""
        assert all(job.forget() for job in jobs)
        until(lambda: self.client.ping() and not self.fields(), "the trees to be removed")


@pytest.fixture
def forest(space, monkeypatch):
    monkeypatch.setenv("TEST_FOLDER", str(space.folder))
    return Forest(space)
