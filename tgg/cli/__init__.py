"""The `tgg` command."""


def main(arguments: list[str] | None = None) -> None:
    from tgg.cli.parser import dispatch

    dispatch(arguments)
