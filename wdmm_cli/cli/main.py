"""The `wdmm` program: finds the command, and turns errors into one message."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import click

from wdmm_cli.errors import InputError

COMMANDS = (
    "generate", "info", "distances", "evaluate", "fit", "predict", "explain", "plot", "goodness", "reproduce", "cache",
)  # fmt: skip


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return getattr(import_module(f"wdmm_cli.cli.{name}"), name) if name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="wdmm")
def main() -> None:
    """Learn from distributions: distances between bags of points, and models built on them.

    \b
    Example:
      wdmm generate toy-cov
      wdmm evaluate
    """
