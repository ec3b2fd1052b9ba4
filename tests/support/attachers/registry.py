BROKEN = []
"""Each variant's name, a rule that it breaks, and a case that must catch it."""
IGNORED_FLAGS = {}
"""By variant, the flags that it takes and ignores, beyond those of the reference."""


def breaks(rule, case, ignoring=()):
    def register(variant):
        BROKEN.append((variant.__name__, rule, case))
        IGNORED_FLAGS[variant.__name__] = ignoring
        return variant

    return register
