"""Makes one text of the engine's Lua modules, as Redis has no `require`. Their own text is not changed."""

from collections.abc import Mapping

# A module is run when it is first required: at load time, a library of functions sees few of Redis's globals.
_START = """\
local modules, loaded = {}, {}
local function require(name)
  if not loaded[name] then loaded[name] = modules[name]() end
  return loaded[name]
end
"""
_END = "local function run(keys, arguments) return require('main')(keys, arguments) end\n"


def _wrapped(name: str, text: str) -> str:
    return f"modules['{name}'] = function() {text}\nend\n"


def bundle(sources: Mapping[str, str]) -> str:
    """`sources` has each module's text by its name. The result defines `run(keys, arguments)`."""
    return _START + "".join(_wrapped(name, text) for name, text in sources.items()) + _END


def locate(sources: Mapping[str, str], line: int) -> str:
    """The file and line that a line of the bundle comes from."""
    line -= _START.count("\n")
    for name, text in sources.items():
        length = _wrapped(name, text).count("\n")
        if 0 < line <= length:
            return f"lua/{name.replace('.', '/')}.lua:{line}"
        line -= length
    return "the bundle"
