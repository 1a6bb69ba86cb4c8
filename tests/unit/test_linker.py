import subprocess

from coord.protocol import script
from tests.monitor.tools import program


def test_every_name_in_the_linked_script_is_defined(tmp_path):
    """A misspelt function, or one passed as a value, is left as a global that Redis refuses only when it is reached."""
    (tmp_path / "linked.lua").write_text(script.linked(script.lua_folder()))
    options = ["--no-config", "--std", "lua51", "--only", "0", "1", "--read-globals", "redis", "cmsgpack", "struct"]
    checked = subprocess.run(
        [program("luacheck"), *options, "KEYS", "ARGV", "--", tmp_path / "linked.lua"], capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout
