"""The command line. Commands import what they need, so that `--help` answers at once."""

import json
import logging
import os
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from evenhand.analysis.errors import AnalysisError
from evenhand.studies.cli import model_commands
from evenhand.studies.cli.options import (
    Address,
    AsJson,
    Backbones,
    Data,
    Epochs,
    Folder,
    Methods,
    Seeds,
    Settings,
    StudyName,
    StudyOut,
    Trials,
    TrustCode,
    Workers,
    data_source,
    study_changes,
)
from evenhand.trainables.errors import InputError
from evenhand.trainables.job_files import StoreError
from evenhand.trainables.own_files import OwnFiles, new_file
from evenhand.trainables.start_up import collector_paused, keep_imports_out_of_collection
from evenhand.trainables.user_code.trust import permission

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130
STOPPED = (
    "Interrupted. Finished runs are kept: the same command resumes, and `evenhand report` shows "
    "them."
)


app = typer.Typer(
    help="Does a ranking of methods survive when each gets the same tuning budget?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class CacheAction(StrEnum):
    list = "list"
    clear = "clear"


class Kind(StrEnum):
    methods = "methods"
    backbones = "backbones"
    datasets = "datasets"
    studies = "studies"


@app.command()
def run(
    study: StudyName,
    out: StudyOut = None,
    address: Address = None,
    workers: Workers = None,
    wait_for_nodes: Annotated[
        bool, Option("--wait-for-nodes", help="For a cluster that grows on demand.")
    ] = False,
    time: Annotated[
        str | None, Option(metavar="30m", help="Size the study to this, and train its winner.")
    ] = None,
    settings: Settings = None,
    data: Data = None,
    methods: Methods = None,
    backbones: Backbones = None,
    trials: Trials = None,
    seeds: Seeds = None,
    epochs: Epochs = None,
    trust_code: TrustCode = False,
    retrain: Annotated[
        bool, Option("--retrain", help="For a bundle: train its stored runs again.")
    ] = False,
) -> None:
    """Run, resume or extend a study."""
    from evenhand.studies.cli.clock import Clock

    clock = Clock(time) if time else None  # before the imports, which take seconds
    with collector_paused():
        from evenhand.studies.cli.run_study import run_study

        keep_imports_out_of_collection()

    changes = study_changes(settings, data, methods, backbones, trials, seeds, epochs)
    try:
        result = run_study(
            study,
            out,
            changes=changes,
            address=address,
            workers=workers,
            wait_for_nodes=wait_for_nodes,
            trust_code=trust_code,
            retrain=retrain,
            time=clock,
        )
    except KeyboardInterrupt:
        typer.echo(STOPPED, err=True)
        raise typer.Exit(INTERRUPTED) from None
    raise typer.Exit(FAILED if result.failed else 0)


@app.command()
def plan(
    study: StudyName,
    out: StudyOut = None,
    address: Address = None,
    workers: Workers = None,
    settings: Settings = None,
    data: Data = None,
    methods: Methods = None,
    backbones: Backbones = None,
    trials: Trials = None,
    seeds: Seeds = None,
    epochs: Epochs = None,
    trust_code: TrustCode = False,
) -> None:
    """Check a study and estimate its cost, without training it."""
    from evenhand.studies.cli.plan import plan_study

    changes = study_changes(settings, data, methods, backbones, trials, seeds, epochs)
    with permission(trust_code):
        plan_study(study, out, changes, address, workers)


@app.command()
def status(folder: Folder) -> None:
    """Show progress, failures and standings, also while the study runs."""
    from evenhand.studies.cli.terminal import new_console, print_status
    from evenhand.studies.results.folder import read_status

    print_status(read_status(folder), new_console())


@app.command()
def report(folder: Folder) -> None:
    """Rebuild the tables and the report from a study's folder."""
    from evenhand.studies.results.folder import report

    typer.echo(f"Report: {report(folder)}")


@app.command()
def compare(
    file: Annotated[
        Path, Argument(metavar="FILE.csv", help="A row for each run, or a wide table.")
    ],
    out: Annotated[Path, Option(help="The folder for the report.")],
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help="Which column holds what, as in score=test/auc."),
    ] = None,
    focus: Annotated[str | None, Option(help="The method that the verdict is about.")] = None,
) -> None:
    """Give anyone's scores the same analysis."""
    from evenhand.studies.cli.compare import compare

    if bare := [each for each in column or () if "=" not in each]:
        raise InputError(f"--column takes ROLE=NAME, such as score=test/auc, not '{bare[0]}'.")
    pairs = (each.split("=", 1) for each in column or ())
    columns = {role.strip().lower(): name.strip() for role, name in pairs}
    typer.echo(f"Report: {compare(file, out, columns=columns, focus=focus, quiet=False)}")


@app.command()
def bundle(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE.zip", help="A new archive.")],
    keep_names: Annotated[
        bool, Option("--keep-names", help="Keep the names of files and patients, for public data.")
    ] = False,
) -> None:
    """Pack a study for a reviewer: its code and results, without images or your paths."""
    from evenhand.studies.results.bundle import write_bundle

    write_bundle(folder, out, keep_names)
    names = "by their names" if keep_names else "by running numbers"
    typer.echo(
        f"Wrote {out}. It holds your code and your study's keys as you wrote them, and the labels "
        f"and subgroups of the scored images. Images and patients go {names}."
    )


@app.command()
def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Parts of one study.")],
    out: Annotated[Path, Option(help="A new folder.")],
) -> None:
    """Join folders that ran parts of one study."""
    from evenhand.studies.cli.terminal import new_console, print_status
    from evenhand.studies.results.merge import merge

    page, status = merge(folders, out)
    print_status(status, new_console())
    typer.echo(f"Report: {page}")


app.command()(model_commands.train)
app.command()(model_commands.predict)
app.command()(model_commands.evaluate)
app.command()(model_commands.export)


@app.command()
def check(
    file: Annotated[str, Argument(metavar="FILE.py", help="Or FILE.py:Class, for one of several.")],
) -> None:
    """Try a method of your own: does it learn, resume exactly and use its parameters?"""
    from evenhand.studies.cli.check import check

    raise typer.Exit(0 if check(file) else FAILED)


@app.command()
def doctor(address: Address = None, backbones: Backbones = "resnet18.a1_in1k") -> None:
    """Try every node's packages, disk and GPUs, and say what to mend."""
    from evenhand.studies.cli.doctor import doctor

    names = [name.strip() for name in (backbones or "").split(",") if name.strip()]
    raise typer.Exit(0 if doctor(address, names) else FAILED)


@app.command("data")
def show_data(
    source: Annotated[
        str, Argument(metavar="SOURCE", help="A name, a path, or a mapping in YAML.")
    ],
    sheet: Annotated[
        Path | None, Option(help="Where to draw sample images. Default: results/samples/.")
    ] = None,
    seed: Annotated[int, Option(help="A task's data_seed.")] = 0,
    near_duplicates: Annotated[
        bool, Option(help="Look for resized or re-saved copies across the splits.")
    ] = True,
    as_json: AsJson = False,
) -> None:
    """Show what is read: splits, class counts, duplicates and leaks."""
    from evenhand.studies.cli.data_summary import data_block, print_summary, sample_sheet, summarise
    from evenhand.studies.cli.terminal import new_console
    from evenhand.studies.config.data_keys import resolve_source
    from evenhand.trainables.data.sources import load_dataset

    dataset = load_dataset(resolve_source(data_source(source, "SOURCE"), Path.cwd()), seed)
    if sheet:
        content = sample_sheet(dataset)
        if not (sheet.is_file() and sheet.read_bytes() == content):
            with new_file(sheet, "--sheet") as file:
                file.write(content)
    elif not as_json:
        sheet = Path("results", "samples", f"{dataset.train.fingerprint[:8]}.png")
        OwnFiles(sheet.parent).write(sheet.name, sample_sheet(dataset))
    summary = summarise(dataset, near_duplicates)
    if as_json:
        return typer.echo(json.dumps(summary, indent=2))
    print_summary(summary, new_console())
    typer.echo(f"Sample images: {sheet}\n\nThese keys of a task state every choice that was made:")
    return typer.echo(data_block(summary, seed))


@app.command()
def cache(
    action: Annotated[
        CacheAction, Argument(case_sensitive=False, help="`list` or `clear`.")
    ] = CacheAction.list,
    which: Annotated[
        list[str] | None,
        Argument(metavar="[WHICH]...", help="To clear: images, features, or names. Default: all."),
    ] = None,
) -> None:
    """List the decoded images and the features that are kept on disk, or clear them."""
    from evenhand.studies.cli.cache import clear_cache, print_cache

    clear_cache(which or []) if action == CacheAction.clear else print_cache()


@app.command("list")
def show_list(
    kind: Annotated[Kind, Argument(case_sensitive=False, help="One of those four words.")],
    as_json: AsJson = False,
) -> None:
    """List methods, backbones, datasets or studies."""
    from evenhand.studies.cli import listings

    rows = getattr(listings, kind.value)()
    if as_json:
        return typer.echo(json.dumps(rows, indent=2))
    hidden = ("name", "fixed", "space")
    for row in rows:
        details = {key: value for key, value in row.items() if value and key not in hidden}
        if len(details) == 1:
            typer.echo(f"{row['name']}  ({details.popitem()[1]})")
            continue
        typer.secho(row["name"], bold=True)
        for key, value in details.items():
            text = "; ".join(value) if isinstance(value, list) else value
            typer.echo(f"  {key.replace('_', ' ')}: {text}")
    return None


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        typer.secho(f"Warning: {record.getMessage()}", fg="yellow")


def _hang_up(*_: Any) -> None:
    """The terminal is gone, and writing to it would fail in the middle of the clean-up."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the shell sends it a second time
    for descriptor in (1, 2):
        if not os.path.isfile(descriptor):  # noqa: PTH113
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    raise KeyboardInterrupt


def main(arguments: list[str] | None = None) -> None:
    # A shell starts background jobs with SIGINT ignored, and schedulers send SIGTERM.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    # A closed terminal sends this, which `nohup` asks to ignore.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _hang_up)
    logging.getLogger("evenhand").handlers = [_Warnings()]
    try:
        app(arguments, prog_name="evenhand")
    except (InputError, AnalysisError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
    except (StoreError, OSError) as error:
        typer.echo(f"Error: {error} Nothing that was finished is lost.", err=True)
        sys.exit(FAILED)
