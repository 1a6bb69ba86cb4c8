"""import-linter checks the folders. This checks the files."""

from graphlib import TopologicalSorter

import grimp


def test_no_file_is_in_a_cycle_of_imports():
    graph = grimp.build_graph("coord", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "coord.session.steps" in imports["coord.session.session"]
    TopologicalSorter(imports).prepare()  # its error names the cycle
