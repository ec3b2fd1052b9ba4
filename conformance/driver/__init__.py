"""The driver suite. Only its scenarios and `suite` need pytest."""
