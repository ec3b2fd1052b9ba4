"""Makes a program from a seed.

Moves and faults are dealt from shuffled decks, so that even one program has nearly every kind.
"""

import itertools
import random
from typing import get_args

from conformance.attacher.stage.mixed.program import (
    ON_A_NODE,
    ON_A_VOLUME,
    Driver,
    Fault,
    Kind,
    Model,
    Move,
    Program,
    Verb,
)

_NODES = 3
_DRIVERS: tuple[Driver, ...] = ("gce", "own", "ebs", "own")
_DECK: dict[Verb, int] = dict.fromkeys(get_args(Verb), 1) | {"attach": 9, "detach": 5, "lose": 2}
_FAULTS: tuple[Fault | None, ...] = (*get_args(Fault), "hold", "hold", None, None, None)


def generate(seed: int) -> Program:
    dice, driver = random.Random(seed), _DRIVERS[seed % len(_DRIVERS)]
    volumes: tuple[Kind, ...] = ("shared", "several-modes", "plain", "secret", "inline")
    if driver != "own":
        volumes = ("shared-in-tree", "several-modes", "in-tree", "secret", "inline")
    model = Model(driver, volumes)
    moves: list[Move] = []

    def add(move: Move) -> None:
        if model.apply(move):
            moves.append(move)

    def options(verb: Verb) -> list[Move]:
        return [move for move in _moves_of(verb, len(volumes)) if model.allows(move)]

    deck = [verb for verb, count in _DECK.items() for _ in range(count)]
    dice.shuffle(deck)
    faults = itertools.cycle(dice.sample(_FAULTS, len(_FAULTS)))
    # A card that cannot be played yet stays on top, and those that never can are left over.
    while verb := next(filter(options, deck), None):
        deck.remove(verb)
        move = dice.choice(options(verb))
        if verb in ("attach", "detach"):
            move = move.model_copy(update={"fault": next(faults)})
        add(move)
        if move.fault == "hold":  # Calls get in each other's way if they share a volume or node.
            others = options("attach") + options("detach")
            same_volume = [other for other in others if other.volume == move.volume]
            same_node = [other for other in others if other.node == move.node]
            if rivals := dice.choice((same_volume, same_volume, same_node)) or others:
                add(dice.choice(rivals))
        elif verb == "lose":  # What forced that publish must not outlast it.
            moves += [Move(do="touch", volume=move.volume)] * 2
    add(Move(do="settle"))
    teardown = [Move(do="detach", volume=v, node=n) for v, n in sorted(model.wanted)]
    dice.shuffle(teardown)
    for move in teardown:
        add(move)
    for move in _moves_of("delete-pv", len(volumes)):
        add(move)
    return Program(driver=driver, volumes=volumes, moves=tuple(moves))


def _moves_of(verb: Verb, volumes: int) -> list[Move]:
    return [
        Move(do=verb, volume=volume + 1, node=node + 1)
        for volume in range(volumes if verb in ON_A_VOLUME else 1)
        for node in range(_NODES if verb in ON_A_NODE else 1)
    ]
