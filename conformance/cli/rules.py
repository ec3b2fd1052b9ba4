"""`csi-conformance rules`."""

import click

from conformance.report.formats.catalogue import rule_text, rules_listing, rules_markdown
from conformance.rules import RULES, select


@click.command("rules")
@click.argument("patterns", nargs=-1, metavar="[ID]...")
@click.option("--markdown", is_flag=True, help="Print the manual's page on the rules.")
def command(patterns: tuple[str, ...], markdown: bool) -> None:
    """List the rules, or explain some.

    With an ID or a glob, show the rule's statement, source, consequence and usual fix. A number
    stands for the rules about that upstream issue, such as 587.
    """
    patterns = tuple(id for pattern in patterns for id in _about_issue(pattern) or [pattern])
    rules = select(patterns, RULES.values()) if patterns else list(RULES.values())
    if markdown:
        click.echo(rules_markdown(rules), nl=False)
    elif patterns:
        click.echo("\n\n".join(map(rule_text, rules)))
    else:
        click.echo(rules_listing(rules))


def _about_issue(number: str) -> list[str]:
    ending = f"#{number.removeprefix('#')}"
    return [id for id, rule in RULES.items() if any(see.endswith(ending) for see in rule.see)]
