BROKEN = []
"""Each variant's name, a rule that it breaks, and a case that must catch it."""


def breaks(rule, case):
    def register(variant):
        BROKEN.append((variant.__name__, rule, case))
        return variant

    return register
