"""What import-linter cannot say about the layout."""

import grimp


def test_an_underscore_module_is_imported_only_inside_its_own_package():
    graph = grimp.build_graph("gossipguard", cache_dir=None)
    private = [module for module in graph.modules if module.rpartition(".")[2].startswith("_")]
    assert len(private) > 2
    for module in private:
        for importer in graph.find_modules_that_directly_import(module):
            assert importer.startswith(module.rpartition(".")[0]), (importer, module)
