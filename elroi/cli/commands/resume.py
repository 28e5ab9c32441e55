import click

from elroi.cli import options


@click.command()
@click.argument("run_id")
@click.option("--step", is_flag=True, help="Do one step, and pause again.")
@options.json_option
def command(run_id: str, step: bool, as_json: bool) -> None:
    """Continue a paused, stopped, failed or interrupted run.

    No finished call is made again.
    """
    from elroi.cli.progress import conclude, report_progress
    from elroi.service.resuming import resume

    conclude(resume(run_id, step=step, watch=report_progress), as_json)
