"""`csi-conformance diagnose`."""

import sys
from datetime import UTC, datetime

import click

from conformance.errors import UsageError


@click.command("diagnose")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--kubeconfig", metavar="FILE", help="Read this cluster, in place of files.")
@click.option("--context", metavar="NAME", help="Default: the kubeconfig's current one.")
@click.option(
    "--now", metavar="TIME", help="When the dump was taken, such as 2026-03-01T12:00:00Z."
)
@click.option("--format", "form", type=click.Choice(["text", "json"]), default="text")
def command(
    files: tuple[str, ...], kubeconfig: str | None, context: str | None, now: str | None, form: str
) -> None:
    """Explain why volumes are stuck, and what to do. It only reads.

    Each FILE is the output of `kubectl get -o json` or `-o yaml`, or - for standard input:

    \b
      kubectl get -A -o json volumeattachments,pv,nodes,csinodes,csidrivers,leases,pods,pvc

    Exit codes: 0 nothing is stuck, 1 something is, 2 could not run.
    """
    from conformance.diagnose import output, sources
    from conformance.diagnose.diagnosis import diagnose
    from conformance.kube.kubeconfig import load_cluster
    from conformance.paths import user_path
    from conformance.process.children import private_directory
    from mockdriver.support.loop import run

    if bool(files) == (kubeconfig is not None):
        raise UsageError("give either dumps from `kubectl get -o json`, or --kubeconfig")
    if kubeconfig is None:
        if context is not None:
            raise UsageError("--context needs --kubeconfig")
        snapshot = sources.read_dumps(files, None if now is None else _time(now))
    elif now is not None:
        raise UsageError("--now is for a dump; a cluster has its own clock")
    else:
        with private_directory() as scratch:
            named = load_cluster(user_path(kubeconfig), context, scratch)
            snapshot = run(sources.read_cluster(named.cluster))

    diagnosis = diagnose(snapshot)
    if diagnosis.unexplained and not diagnosis.groups:
        raise UsageError(
            f"cannot tell what holds the deleted PV {diagnosis.unexplained}: "
            "add volumeattachments and csinodes to the dump"
        )
    if form == "json":
        for line in output.notes_of(diagnosis):
            click.echo(line, err=True)
    click.echo(output.as_json(diagnosis) if form == "json" else output.as_text(diagnosis))
    sys.exit(1 if diagnosis.groups else 0)


def _time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--now is {text!r}; write a time such as 2026-03-01T12:00:00Z") from None
    return time.replace(tzinfo=time.tzinfo or UTC)
