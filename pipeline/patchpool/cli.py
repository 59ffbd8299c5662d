"""The command line. Each command imports what it needs, so that `--help` is instant."""

import logging
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from patchpool.errors import PatchpoolError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("patchpool", version("patchpool"))
        raise typer.Exit


@app.callback()
def patchpool(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Image classifiers from a few dozen labelled photos per class.

    \b
    Example:
      patchpool init birds --images ~/photos/birds
      cd birds && dvc repro
      patchpool export best -o birds.model
      patchpool predict birds.model ~/photos/new
    """


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to make the project.")],
    images: Annotated[
        Path | None,
        Option(help="Class folders or a CSV of paths and labels, to be copied into the project."),
    ] = None,
    recipe: Annotated[str | None, Option(help="See `patchpool recipes`.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a parameter.")
    ] = None,
) -> None:
    """Make a project, ready for `dvc repro`.

    \b
    Examples:
      patchpool init birds --images ~/photos/birds
      patchpool init rooms --images labels.csv --recipe regions --set split.repeats=5
    """
    from patchpool.project.create import create_project
    from patchpool.project.recipes import parse_assignment

    recipe = recipe or "regions"
    create_project(folder, recipe, images, dict(map(parse_assignment, changes or [])))
    print(
        f"Made {folder} from the recipe {recipe}. Next:\n  cd {shlex.quote(str(folder))}\n  dvc repro"
    )


@app.command()
def recipes() -> None:
    """List the recipes that `init` knows."""
    from patchpool.project.recipes import RECIPES

    for name, recipe in RECIPES.items():
        print(f"{name:20}{recipe.summary}")


@app.command()
def results() -> None:
    """Show the project's classifiers side by side."""
    from patchpool.project.table import results_table

    print(results_table())


@app.command()
def upgrade() -> None:
    """Bring a project's dvc.yaml and stages/ up to the installed version."""
    from patchpool.project.create import upgrade_project

    upgrade_project(Path())


def main() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    try:
        app(prog_name="patchpool")
    except (PatchpoolError, OSError) as error:
        sys.exit(f"ERROR: {error}")
