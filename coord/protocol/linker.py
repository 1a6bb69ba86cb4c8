"""Links the Lua modules into one script.

Redis runs a script from its first line on every call, and making a closure costs as much as a small
command. So the modules' functions become the branches of a single function, `_run`, and their constants
and shortest functions are written out where they are used.
lua/README.md has the rules that a module follows.
"""

import re
from collections.abc import Mapping

ARGUMENTS = ("a1", "a2", "a3", "a4", "a5", "a6")
SHORT = 12  # lines
# These come first, where branches are the fewest and Lua's constants the quickest to reach.
BUSIEST = "records resources tickets units admission op_hold jobs queues lanes lifecycle op_work".split()
_STRING = r"'(?:\\.|[^'\\\n])*'"
_FUNCTION = re.compile(r"^(?:local )?function ([\w.]+)\(([^)]*)\)\n(.*?)^end$", re.MULTILINE | re.DOTALL)
_CONSTANT = re.compile(r"^(?:local )?((?:M\.)?[A-Z_]+) = (\{$.*?^\}|.*?)$", re.MULTILINE | re.DOTALL)
# A string, or what may be a call or a constant.
_USE = re.compile(rf"{_STRING}|(?<![\w.:])((?:\w+\.)?(?:[A-Z_]{{2,}}\b|\w+(?=\()))(\(\)|\(|)")
_STATEMENT = re.compile(r"(?<!return )_run\((\d+), ([\w., +-]+)\)")


def _qualify(module: str, name: str) -> str:
    """`M.x` is `x` of its module, as others call it. A local name is the module's alone."""
    return module + name[1:] if name.startswith("M.") else name if "." in name else f"{module}:{name}"


def _resolve(code: str, module: str, constants: Mapping[str, str], functions: Mapping[str, int]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        name = _qualify(module, match[1])
        if name in functions:
            return f"_run({functions[name]}{')' if match[2] == '()' else ', '}"
        constant = constants.get(name) or constants.get(f":{match[1]}")
        return f"({constant}){match[2]}" if constant else match[0]

    return _USE.sub(replace, code)


def _inline(code: str, functions: list[tuple[str, str]]) -> str:
    """Writes out calls of short functions that have no `return`, and so are always whole statements."""

    def replace(call: re.Match[str]) -> str:
        parameters, body = functions[int(call[1])]
        if "return" in body or body.count("\n") > SHORT:
            return call[0]
        return f"do local {parameters} = {call[2]}\n{_inline(body, functions)}end"

    return _STATEMENT.sub(replace, code)


def _branches(bodies: list[str], first: int = 0) -> str:
    if len(bodies) == 1:
        return bodies[0]
    part = (len(bodies) + 1) // 3
    low, high = _branches(bodies[:part], first), _branches(bodies[part:], first + part)
    return f"if f < {first + part} then {low} else {high} end"


def _choice(variable: str, cases: Mapping[str, str]) -> str:
    return " else".join(f"if {variable} == '{case}' then {then} " for case, then in cases.items()) + "end"


def link(entry: str, libraries: Mapping[str, str], operations: Mapping[str, str]) -> str:
    """Each module is given by its name."""
    sources = {"": entry, **libraries, **{f"op_{name}": source for name, source in operations.items()}}
    modules = {module: re.sub(r"(?m)(?:^| )-- .*", "", source) for module, source in sources.items()}
    constants: dict[str, str] = {}
    for module, source in modules.items():
        for name, value in _CONSTANT.findall(source):
            constants[_qualify(module, name)] = _resolve(value, module, constants, {})
    order = dict.fromkeys([*BUSIEST, *modules])
    defined = [(module, *found) for module in order for found in _FUNCTION.findall(modules[module])]
    numbers = {_qualify(module, name): number for number, (module, name, _, _) in enumerate(defined)}
    functions = [(parameters, _resolve(body, module, constants, numbers)) for module, _, parameters, body in defined]

    bodies = [
        (f"local {parameters} = {', '.join(ARGUMENTS[: parameters.count(',') + 1])}\n" if parameters else "")
        + _inline(body, functions)
        for parameters, body in functions
    ]
    offered: dict[str, dict[str, str]] = {}
    for number, (module, name, _, _) in enumerate(defined):
        if module.startswith("op_") and name.startswith("M."):
            offered.setdefault(module[3:], {})[name[2:]] = f"f = {number}"
    operate = _choice("op[1]", {module: _choice("op[2]", cases) for module, cases in offered.items()})
    script = _resolve(_CONSTANT.sub("", modules[""]), "", constants, numbers)
    script = script.replace("--[[OPERATE]]", f"local f {operate} result = _run(f, op)")
    return script.replace("--[[MODULES]]", f"local function _run(f, {', '.join(ARGUMENTS)}) {_branches(bodies)} end")
