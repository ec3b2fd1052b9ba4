"""The verbs that attacher scenarios are written in."""
