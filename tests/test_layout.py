"""What import-linter's layers can't say."""

import ast
from graphlib import TopologicalSorter

import grimp
from helpers import ROOT


def test_no_modules_import_each_other_in_a_cycle():
    graph = grimp.build_graph("toolkit", "tasks", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) > 100


def test_no_class_stands_in_an_init_file():
    for file in [*ROOT.glob("toolkit/**/__init__.py"), *ROOT.glob("tasks/**/__init__.py")]:
        assert not any(isinstance(node, ast.ClassDef) for node in ast.walk(ast.parse(file.read_text("utf-8")))), file
