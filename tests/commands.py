"""Running the command line in the test's own process."""

import shlex

from tgg.cli import main


def command(line, *more):
    main([*shlex.split(line), *map(str, more)])


def as_flags(params):
    return [f"-S{name}={value}" for name, value in params.items()]
