"""``chessdiff nets``: see which engine nets are at hand, and download them ahead of time."""

from pathlib import Path
from typing import Annotated

import typer

from chessdiff.cli.options import Nets
from chessdiff.cli.output import tell
from chessdiff.engines.lc0.nets import PUBLISHED, SUFFIXES, find_net, local_copies, nets_folder
from chessdiff.errors import NetError, SettingError

app = typer.Typer(
    name="nets",
    help="List or download the engine nets that some models need.",
    no_args_is_help=True,
    add_completion=False,
)


@app.command("list")
def list_nets(nets: Nets = None) -> None:
    """Show each published net and whether it is ready, then any other net in the folder."""
    folder = nets_folder(nets)
    rows = [(name, _status(name, nets), published.about) for name, published in PUBLISHED.items()]
    listed = {path for name in PUBLISHED for path in local_copies(name, nets)[:1] if path.suffix != ".onnx"}
    rows += [
        (path.name, "not checked", "a file in the folder")
        for path in sorted(folder.glob("[!.]*"))
        if path.name.endswith(SUFFIXES) and path not in listed
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    tell(f"Nets in {folder}" if folder.is_dir() else f"There is no folder {folder}")
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


@app.command()
def fetch(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NET]...", help="Published nets.")] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="MODEL", help="Every net that this model needs.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every published net.")] = False,
) -> None:
    """Download nets into the cache, so that they work offline, and print where each is."""
    if not (names or models or everything):
        raise SettingError("name the nets to fetch, or give --model best or --all")
    failed = 0
    wanted = dict.fromkeys([*(names or ()), *(PUBLISHED if everything else ())])
    for name in wanted:
        try:
            print(find_net(name).path)
        except NetError as error:
            tell(f"error: {error}")
            failed += 1
    for model in models or ():
        from chessdiff.rating.rater import Rater

        tell(f"{Rater.load(model).name} has the nets that it needs")
    if failed:
        raise typer.Exit(2 if failed == len(wanted) and not models else 1)


def _status(name: str, folder: Path | None) -> str:
    pinned = PUBLISHED[name].sha256 is not None
    if not any(not pinned or path.suffix != ".onnx" for path in local_copies(name, folder)):
        return "missing" if pinned else "missing, no pinned hash"
    try:
        find_net(name, folder=folder, download=False)
    except NetError:
        return "wrong or damaged"
    return "ready" if pinned else "present, no pinned hash"
