"""Refusing an option that is given twice, where the parser would silently keep the last value."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption


class RefusingRepeats(TyperGroup):
    """The top of the command line. It checks the arguments of whichever command they lead to."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        resolved = name, command, rest = super().resolve_command(ctx, args)
        while command is not None:
            # Other mistakes are left for the command's own parsing to report.
            ctx = typer.Context(command, parent=ctx, info_name=name, resilient_parsing=True)
            _, rest, given = command.make_parser(ctx).parse_args(list(rest))
            for option, count in Counter(given).items():
                if count > 1 and isinstance(option, TyperOption) and _keeps_last(option):
                    names = " / ".join([*option.opts, *option.secondary_opts])
                    ctx.fail(f"{names} was given {count} times, but this command takes it once.")
            if not (isinstance(command, TyperGroup) and rest):
                break
            name, *rest = rest
            command = command.get_command(ctx, name)
        return resolved


def _keeps_last(option: TyperOption) -> bool:
    """A list keeps every value, and a flag with no opposite says the same each time."""
    return not option.multiple and not (option.is_flag and not option.secondary_opts)
