"""A report, or the rules, as text for a terminal, Markdown, JUnit and HTML."""
