"""Cuts a failing program down to a short story."""

from collections.abc import Callable, Iterator, Sequence

from conformance.attacher.stage.mixed.program import ON_A_VOLUME, Move, Program
from conformance.history.calls import CallIndex
from conformance.history.events import History
from conformance.history.steps import Action
from conformance.rules.core import Broken
from conformance.rules.judge import Judgement


def shrink(
    program: Program,
    history: History,
    judgements: Sequence[Judgement],
    run: Callable[[Program], Sequence[Judgement]],
    out_of_time: Callable[[], bool],
) -> Program:
    """The shortest program found that breaks the first rule that this one broke in `history`."""
    broken, rule = min(
        ((broken, j.rule.id) for j in judgements for broken in j.broken),
        key=lambda each: each[0].culprit,
    )
    tried = {program}

    def still_fails(shorter: Program) -> bool:
        if shorter in tried or out_of_time():
            return False
        tried.add(shorter)
        return any(j.broken and j.rule.id == rule for j in run(shorter))

    best, candidates = program, _first_guesses(program, history, broken)
    while shorter := next(filter(still_fails, candidates), None):
        best, candidates = shorter, list(_shorter(shorter))
    return best


def _first_guesses(program: Program, history: History, broken: Broken) -> list[Program]:
    """The moves before the failure, at first only those of the volumes that its message names."""
    notes = [(index, step.data) for index, step in CallIndex(history).steps(Action.NOTE)]
    made = sum(index < broken.culprit and "move" in data for index, data in notes)
    moves = list(program.legal_moves())[:made]
    words = {word.strip(".,'") for word in broken.message.split()}
    named = {data["volume"] for _, data in notes if data.get("id") in words}
    own = [move for move in moves if move.do in ON_A_VOLUME and move.volume in named]
    with_the_last = own if moves[-1:] == own[-1:] else own + moves[-1:]
    with_shared = [move for move in moves if move.do not in ON_A_VOLUME or move.volume in named]
    return [program.with_moves(guess) for guess in (with_the_last, with_shared, moves)]


def _shorter(program: Program) -> Iterator[Program]:
    """The boldest first: a short run that passes takes a second, and one that hangs takes ten."""
    moves = list(program.legal_moves())
    candidates: list[list[Move]] = [moves[:i] + moves[i + 1 :] for i in range(len(moves))]
    for index, move in enumerate(moves):
        if move.do == "attach":
            candidates += [[move, moves[-1]], moves[index:]]
        candidates.append([m for m in moves if m.do != move.do])
        candidates.append([m for m in moves if m.do not in ON_A_VOLUME or m.volume != move.volume])
    programs = [program.with_moves(candidate) for candidate in candidates]
    yield from sorted((p for p in programs if 0 < len(p.moves) < len(moves)), key=_length)
    for index, move in enumerate(moves):
        if move.fault:
            plain = move.model_copy(update={"fault": None})
            yield program.with_moves([*moves[:index], plain, *moves[index + 1 :]])


def _length(program: Program) -> int:
    return len(program.moves)
