"""The contracts for `lint-imports` that its own kinds cannot state."""

from graphlib import CycleError, TopologicalSorter

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output

_OURS = ("conformance", "mockdriver")
_SEALED = (
    "conformance.attacher",
    "conformance.driver",
    "conformance.pair",
    "conformance.orchestrator",
)


class _Listed(Contract):
    def render_broken_contract(self, check: ContractCheck) -> None:
        for line in check.metadata["broken"]:
            output.print_error(line)


class NoCycles(_Listed):
    """No module imports itself, however indirectly."""

    def check(self, graph: ImportGraph, verbose: bool, **keys: object) -> ContractCheck:
        imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"broken": [" <- ".join(error.args[1])]})
        return ContractCheck(kept=True)


class Scenarios(_Listed):
    """Of ours, a `test_*` module imports only its suite's stage and the decorator `checks`."""

    def check(self, graph: ImportGraph, verbose: bool, **keys: object) -> ContractCheck:
        broken = []
        for name in sorted(graph.modules):
            suite, _, module = name.rpartition(".")
            if module.startswith("test_") and suite in _SEALED:
                imported = graph.find_modules_directly_imported_by(name)
                others = imported - {f"{suite}.stage", "conformance.run.cases"}
                broken += [f"{name} -> {other}" for other in others if other.startswith(_OURS)]
        return ContractCheck(kept=not broken, metadata={"broken": broken})
