"""From judged histories to a verdict, and to the terminal, JSON, JUnit, Markdown and HTML."""
