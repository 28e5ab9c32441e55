import click

from elroi.cli.console import say, show
from elroi.cli.options import TEXT


@click.command()
@click.option("--tenant", required=True, type=TEXT, help="Whose runs the token starts and sees.")
@click.option(
    "--days", type=click.IntRange(1, 3650), default=90, show_default=True, help="How long it is good for."
)
def command(tenant: str, days: int) -> None:
    """Print a token for the gateway."""
    from elroi.gateway.tokens import issue_token, load_secret, weakness

    secret = load_secret()
    show(issue_token(secret, tenant, days * 24 * 3600))
    if warning := weakness(secret):
        say(warning)
