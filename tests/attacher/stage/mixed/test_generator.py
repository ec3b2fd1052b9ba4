"""Generated programs are legal, varied, and the same for one seed."""

from typing import get_args

from conformance.attacher.stage.mixed.generator import generate
from conformance.attacher.stage.mixed.program import Fault, Kind, Model, Verb


def test_a_program_asks_only_for_what_kubernetes_would_and_leaves_nothing_attached():
    for program in map(generate, range(30)):
        model = Model(program.driver, program.volumes)
        for move in program.moves:
            assert model.apply(move), (move, str(program))
            nodes = [node for volume, node in model.wanted if volume == move.volume]
            assert len(nodes) < 2 or program.volumes[move.volume - 1].startswith(("shared", "sev"))
        assert not model.wanted


def test_the_suites_four_programs_have_every_move_fault_and_kind_of_volume():
    programs = [generate(seed) for seed in (1, 2, 3, 4)]
    assert programs == [generate(seed) for seed in (1, 2, 3, 4)]
    moves = [(p.volumes[move.volume - 1], move) for p in programs for move in p.moves]
    assert {move.do for _, move in moves} == set(get_args(Verb))
    assert {move.fault for _, move in moves} == {None, *get_args(Fault)}
    assert {kind for kind, move in moves if move.do == "attach"} == set(get_args(Kind))
