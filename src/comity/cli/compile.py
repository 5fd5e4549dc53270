"""`comity compile`: compile the kernels ahead of their first use."""

import typer


def compile_ahead() -> None:
    """Compile the kernels now, so that no later run waits for them, even on a read-only file system."""
    from comity.compiling.warmup import compile_kernels

    compile_kernels()
    typer.echo("The kernels are ready.")
