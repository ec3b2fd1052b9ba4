"""`csi-conformance setup`."""

import click

from conformance.errors import UsageError
from conformance.install.assets import DEFAULT_KUBERNETES, Cache, control_plane_programs, kubelet
from conformance.paths import user_path


@click.command("setup")
@click.option(
    "--kubernetes",
    multiple=True,
    metavar="VERSION",
    help=f"A control plane to install; repeatable. Default: {DEFAULT_KUBERNETES}.",
)
@click.option(
    "--kubelet",
    "nodes",
    type=click.Choice(["stand-in", "real"]),
    default="stand-in",
    help="With real, also install each version's kubelet.",
)
@click.option("--image", multiple=True, metavar="REF", help="An image to pull; repeatable.")
@click.option(
    "--cache-dir",
    metavar="DIR",
    help="Default: $CSI_CONFORMANCE_CACHE_DIR, else the user's cache folder.",
)
@click.option(
    "--channel",
    metavar="URL",
    help="A mirror of conda-forge. Default: $CSI_CONFORMANCE_CHANNEL, else conda-forge.",
)
@click.option("--offline", is_flag=True, help="Download nothing; only check that all is cached.")
def command(
    kubernetes: tuple[str, ...],
    nodes: str,
    image: tuple[str, ...],
    cache_dir: str | None,
    channel: str | None,
    offline: bool,
) -> None:
    """Fill the cache ahead of time, so that later runs need no network."""
    given = [("--cache-dir", cache_dir), ("--channel", channel), *(("--image", r) for r in image)]
    for option, value in given:
        if value is not None and not value.strip():
            raise UsageError(f"{option} is empty")
    cache = Cache(user_path(cache_dir) if cache_dir else None, channel, offline)
    for version in kubernetes or [None]:
        programs = control_plane_programs(cache, version)
        click.echo(f"kube-apiserver {programs.kubernetes_version}: {programs.apiserver}")
        click.echo(f"etcd {programs.etcd_version}: {programs.etcd}")
        if nodes == "real":
            path, kubelet_version = kubelet(cache, programs.kubernetes_version)
            click.echo(f"kubelet {kubelet_version}: {path}")
    for ref in image:
        from conformance.install.images import extract_image

        click.echo(f"{ref}: {extract_image(ref, cache).digest}")
