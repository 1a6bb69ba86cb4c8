"""The wheel, installed outside the checkout. It is built and installed without a package index."""

import ast
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from importlib.metadata import PathDistribution, packages_distributions

import httpx2
import pytest

from tests.support.space import ROOT, Process
from tests.support.waiting import until


def environment():
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "MYPYPATH")}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=environment(), capture_output=True, text=True, timeout=110)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source archive, so that both are complete."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder, cwd=ROOT)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder / "source", filter="data")
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=next(folder.glob("source/*")))
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """The `bin` of an environment that has coord from the wheel, and borrows only the dependencies from this one."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    python = home / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", wheel, cwd=home)
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import coord; print(coord.__file__)", cwd=home).startswith(str(home))
    return home / "bin"


def test_the_wheel_has_the_engine_and_every_file_of_the_package(wheel):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    engine = {f"coord/{path.relative_to(ROOT)}" for path in ROOT.glob("lua/**/*.lua")}
    package = {str(path.relative_to(ROOT)) for path in ROOT.glob("coord/**/*.*") if path.suffix != ".pyc"}
    assert {"coord/py.typed", "coord/lua/main.lua"} | engine | package <= shipped
    assert all(name.startswith("coord/") for name in shipped)


def test_whatever_the_package_imports_is_a_declared_dependency(wheel):
    archive, imported = zipfile.ZipFile(wheel), set()
    for name in archive.namelist():
        if name.endswith(".py") and name != "coord/testing/fixtures.py":  # only pytest loads that
            for node in ast.walk(ast.parse(archive.read(name))):
                if isinstance(node, ast.Import):
                    imported |= {alias.name.partition(".")[0] for alias in node.names}
                elif isinstance(node, ast.ImportFrom) and not node.level:
                    imported.add(node.module.partition(".")[0])
    info = next(path for path in zipfile.Path(archive).iterdir() if path.name.endswith(".dist-info"))
    declared = {
        re.match(r"[\w-]+", line)[0]
        for line in PathDistribution(info).requires
        if "'dev'" not in line and "'bench'" not in line
    }
    providers = packages_distributions()
    needed = {
        module: {name.lower().replace("_", "-") for name in providers[module]}
        for module in imported - sys.stdlib_module_names - {"coord"}
    }
    assert "redis" in needed
    assert [module for module, names in needed.items() if not names & declared] == []


def test_the_demo_runs_from_the_wheel(programs, tmp_path):
    output = run(programs / "coord", "demo", "2", cwd=tmp_path)
    assert "All 7 checks passed" in output
    assert f"The programs are in {programs.parent}" in output


def test_the_example_service_runs_from_the_wheel(programs, tmp_path):
    command = [programs / "python", ROOT / "examples" / "newsletter", "--port=0"]
    service = Process(command, environment(), tmp_path / "log", tmp_path)
    try:
        address = re.search(r"(http://\S+)/coord/", service.said("/coord/").log)[1]
        with httpx2.Client(base_url=address, trust_env=False, timeout=30) as web:

            def send(shop, recipients):
                url = web.post(f"/shops/{shop}/campaigns", json={"subject": "Hi", "recipients": recipients}).json()[
                    "url"
                ]
                return lambda: web.get(url).json()

            large = send("megastore", [f"{number}@example.com" for number in range(5000)])
            until(lambda: large()["sent"])
            small = send("bakery", ["ada@example.com", "bob@example.invalid"])
            assert until(lambda: small()["summary"]) == {"delivered": 1, "bounced": 1}
            assert large()["status"] == "waiting"
            assert "mail-provider" in web.get("/coord/tenant?name=megastore").text
            assert web.post("/shops/bakery/campaigns", json={"recipients": "ada"}).status_code == 400
        service.signal(signal.SIGINT)
        assert service.wait() == 0, service.log
    finally:
        service.stop()


def test_importing_coord_loads_neither_the_command_nor_the_worker(programs, tmp_path):
    program = "import sys, coord; coord.aio.Client, coord.Client; print(*sys.modules)"
    loaded = set(run(programs / "python", "-c", program, cwd=tmp_path).split())
    assert "coord.aio" in loaded
    assert not loaded & {"click", "rich", "prometheus_client", "coord.worker", "coord.cli", "coord.demo", "pytest"}


def test_a_users_program_passes_strict_mypy_and_its_mistakes_are_flagged(programs, tmp_path):
    shutil.copy(ROOT / "tests" / "docs" / "typed_program.py", tmp_path)
    options = ["--strict", "--python-executable", programs / "python", "--cache-dir", os.devnull]
    assert "Success" in run(sys.executable, "-m", "mypy", *options, "typed_program.py", cwd=tmp_path)
