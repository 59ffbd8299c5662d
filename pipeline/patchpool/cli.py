"""The command line. Each command imports what it needs, so that `--help` is instant."""

import logging
import shlex
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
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

ModelFile = Annotated[Path, Argument(metavar="FILE", help="An exported model.")]
Classifier = Annotated[
    str | None, Option(metavar="NAME", help="Default: the last, unless another is clearly better.")
]
OwnSteps = Annotated[
    list[Path] | None,
    Option("--step", metavar="FILE", help="A step of your own that the model needs. It is run."),
]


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
    """From a few labelled photos to a labelled collection.

    \b
    Example:
      patchpool init birds --images ~/photos/birds --unlabelled ~/photos/new
      cd birds && dvc repro
      patchpool review
      patchpool sort best -o sorted
    """


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to make the project.")],
    images: Annotated[
        Path | None,
        Option(help="Class folders, a table of labels or a .zip file, to copy into the project."),
    ] = None,
    unlabelled: Annotated[
        Path | None, Option(help="A folder or .zip file of photos to find labels for.")
    ] = None,
    remote: Annotated[
        str | None,
        Option(
            metavar="URL", help="The team's DVC remote. Photos that it has are not described again."
        ),
    ] = None,
    recipe: Annotated[
        str | None,
        Option(help="See `patchpool recipes`. Default: best, or best-sift without torch."),
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a parameter.")
    ] = None,
) -> None:
    """Make a project, ready for `dvc repro`.

    \b
    Examples:
      patchpool init birds --images ~/photos/birds --unlabelled ~/photos/new
      patchpool init rooms --images labels.csv --recipe regions --set split.repeats=5
    """
    from patchpool.project.create import create_project
    from patchpool.project.recipes import default_recipe, parse_assignment

    if recipe is None:
        recipe = default_recipe()
        why = "the most accurate" if recipe == "best" else "since the `deep` extra is not installed"
        print(f"Choosing the recipe {recipe}, {why}.")
    settings = dict(map(parse_assignment, changes or []))
    if listing := create_project(folder, recipe, images, settings, remote, unlabelled):
        print(listing.summary())
    print(f"Made {folder} from the recipe {recipe}. Next:")
    print(f"  cd {shlex.quote(str(folder))}\n  dvc repro")


@app.command()
def add(
    places: Annotated[list[Path], Argument(metavar="PATH...", help="Photos, folders, .zip files.")],
    label: Annotated[str | None, Option(metavar="NAME", help="The class of all of them.")] = None,
) -> None:
    """Copy more photos into the project. In a fresh clone, this fetches the others first.

    \b
    Examples:
      patchpool add ~/photos/july
      patchpool add ~/photos/june/*.jpg --label gull
    """
    from patchpool.photos.adding import add_photos
    from patchpool.project.params import dataset_settings

    settings = dataset_settings()
    add_photos(settings.place, places, label, settings.reading)


@app.command()
def label(
    table: Annotated[Path, Argument(metavar="FILE", help="A table with `path` and `label`.")],
) -> None:
    """Record your labels and corrections in reviewed.csv. The label `leave out` drops a photo.

    \b
    Example, after filling in its column `label`:
      patchpool label results/best/next.csv
    """
    from patchpool.photos.labelling import take_labels
    from patchpool.project.params import dataset_settings

    print(*take_labels(dataset_settings().place, table), "Next: `dvc repro`.", sep="\n")


@app.command()
def review(
    classifier: Classifier = None,
    port: Annotated[int, Option(min=0, max=65535, help="Default: any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Label and check photos on a page in your browser. Ctrl-C ends it."""
    from patchpool.review.server import serve

    serve(classifier, port, browser)


@app.command()
def sort(
    classifier: Annotated[str, Argument(help="An entry of `classifiers` in params.yaml.")],
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="A new folder.")],
) -> None:
    """Copy the photos into class folders, with those to check and the unknown ones apart.

    \b
    Example:
      patchpool sort best -o ~/photos/sorted
    """
    from patchpool.project.sorting import sort_photos

    print(sort_photos(Path(), classifier, output))


@app.command()
def similar(
    photo: Annotated[str, Argument(help="Any image file, or a path as in the project's tables.")],
    count: Annotated[int, Option("-k", min=1, help="How many to list.")] = 10,
    classifier: Classifier = None,
) -> None:
    """List the project's photos that are most like one: path, similarity and label, as CSV.

    \b
    Example:
      patchpool similar ~/photos/odd-gull.jpg -k 20
    """
    from patchpool.datasets.spreadsheet import write_rows
    from patchpool.project.finished import Finished, leading_classifier
    from patchpool.project.similar import Index, Match

    name = f"classifiers/{classifier or leading_classifier(Path())}"
    index = Index(Finished(Path(), name, may_be_stale=True))
    write_rows(sys.stdout, [Match._fields, *index.like(photo, count)])


@app.command()
def sync() -> None:
    """Fetch the project's photos into data/images, and list your changes there."""
    from patchpool.photos.stamp import take_stock
    from patchpool.project.params import dataset_settings

    take_stock(dataset_settings().place, fetch=True)
    print("The photos and their list are in step.")


@app.command()
def recipes() -> None:
    """List the recipes that `init` knows."""
    from patchpool.project.recipes import RECIPES

    for name, recipe in RECIPES.items():
        print(f"{name:20}{recipe.summary}")


@app.command()
def results() -> None:
    """Show the project's classifiers side by side."""
    from patchpool.project.results import results_table

    print(results_table())


@app.command()
def export(
    classifier: Annotated[
        str, Argument(help="An entry of `classifiers` in params.yaml, or vectors/NAME.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="The file to write. NAME.onnx gives ONNX.")
    ],
    refit: Annotated[
        bool, Option("--refit", help="Learn again from all labelled images, test images too.")
    ] = False,
) -> None:
    """Write a classifier, with all that it needs, to one file.

    \b
    Example:
      patchpool export best -o birds.model
    """
    from patchpool.project.export import export_model
    from patchpool.report.info import info_in

    _spare(output, info_in, "a patchpool model")
    export_model(Path(), classifier, refit).save(output)
    print(f"Wrote {output}")


@app.command()
def info(model: ModelFile) -> None:
    """Show a model's classes, its accuracy, and how it was made."""
    from patchpool.report.info import describe, info_in

    print(describe(info_in(model)))


@app.command()
def predict(
    model: ModelFile,
    images: Annotated[list[Path], Argument(metavar="IMAGE_OR_FOLDER...")],
    top: Annotated[int, Option("--top-k", "-k", min=1, help="Rows for each image.")] = 1,
    as_json: Annotated[bool, Option("--json", help="A JSON object for each row.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", help="Write to this file.")] = None,
    steps: OwnSteps = None,
) -> None:
    """Label images: prints path, label, score and status as CSV.

    \b
    Examples:
      patchpool predict birds.model ~/photos/new -o answers.csv
      patchpool predict birds.model gull.jpg --top-k 3 --json
    """
    from patchpool.model import load
    from patchpool.report.predictions import Photos, are_predictions, write_predictions

    if output:
        _spare(output, are_predictions, "an earlier table of predictions")
    loaded, photos = load(model, steps or []), Photos(images)
    with ExitStack() as stack:
        opened = output and output.open("w", encoding="utf-8", errors="surrogateescape", newline="")
        write_predictions(
            loaded, photos, stack.enter_context(opened) if opened else sys.stdout, top, as_json
        )
    photos.report_problems()


@app.command()
def embed(
    model: ModelFile,
    images: Annotated[list[Path], Argument(metavar="IMAGE_OR_FOLDER...")],
    output: Annotated[Path, Option("--output", "-o", help="The .npz file to write.")],
    steps: OwnSteps = None,
) -> None:
    """Write a vector for each image: the arrays `paths` and `vectors`.

    \b
    Example:
      patchpool embed birds.model ~/photos/new -o vectors.npz
    """
    from patchpool.model import load
    from patchpool.report.predictions import Photos, are_vectors, write_vectors

    _spare(output, are_vectors, "an earlier file of vectors")
    write_vectors(load(model, steps or []), photos := Photos(images), output)
    print(f"Wrote {output}")
    photos.report_problems()


@app.command()
def explain(
    model: ModelFile,
    image: Annotated[Path, Argument()],
    output: Annotated[Path, Option("--output", "-o", help="The PNG file to write.")],
    cells: Annotated[
        int | None, Option(min=2, max=64, help="Cells along a side: 16, or 8 with a backbone.")
    ] = None,
    steps: OwnSteps = None,
) -> None:
    """Draw where a photo's evidence for its predicted class lies.

    \b
    Example:
      patchpool explain birds.model gull.jpg -o why.png
    """
    from patchpool.model import load
    from patchpool.report import explanation

    _spare(output, explanation.is_explanation, "an earlier explanation")
    found = explanation.explain(load(model, steps or []), image, cells)
    found.save(output)
    print(f"{found.label}: {found.probability:.0%}. Wrote {output}")


def _spare(output: Path, is_ours: Callable[[Path], object], kind: str) -> None:
    """Refuse to replace a file that the same command did not write."""
    with suppress(ValueError):
        if not output.exists() or (
            output.is_file() and (not output.stat().st_size or is_ours(output))
        ):
            return
    raise PatchpoolError(f"{output} exists and is not {kind}. Choose another name.")


@app.command()
def merge() -> None:
    """After `git merge`: keep both sides' photos and parameters, and update the results."""
    from patchpool.project.merging import finish_merge

    finish_merge()
    print("Both sides' work is in. Finish with `git commit`.")


@app.command()
def repair() -> None:
    """Check every store, and remove damaged ones so that DVC fetches or rebuilds them."""
    from patchpool.project import repair

    removed = list(repair.repair())
    for path in removed:
        print(f"Removed the damaged {path}")
    print("Now run `dvc pull` or `dvc repro`." if removed else "Every store is whole.")


@app.command()
def upgrade() -> None:
    """Write dvc.yaml anew, from the installed version's steps and your own in stages/."""
    from patchpool.project import template

    template.upgrade(Path())
    print("Updated the project's files. Run `dvc repro`, then `git add --all` and commit.")


def main() -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    sys.stdout.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    try:
        app(prog_name="patchpool")
    except (PatchpoolError, OSError) as error:
        sys.exit(f"ERROR: {error}")
