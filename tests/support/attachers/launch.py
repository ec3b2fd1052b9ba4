"""Runs the variant that the first argument names."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[3]))

from conformance.reference.election import Election
from conformance.reference.program import main
from tests.support.attachers import (
    broken_calls,
    broken_features,
    broken_invariants,
    broken_process,
    broken_rarely,
    broken_regressions,
    broken_shortcuts,
    broken_writes,
    correct,
    registry,
)

if __name__ == "__main__":
    variants = vars(correct) | vars(broken_calls) | vars(broken_writes) | vars(broken_rarely)
    variants |= vars(broken_process) | vars(broken_regressions) | vars(broken_features)
    variants |= vars(broken_invariants) | vars(broken_shortcuts)
    variant = variants[sys.argv.pop(1)]
    ignored = tuple(f"--{flag}=" for flag in registry.IGNORED_FLAGS.get(variant.__name__, ()))
    sys.argv = [word for word in sys.argv if not word.startswith(ignored)]
    main(variant, getattr(variant, "election_type", Election))
