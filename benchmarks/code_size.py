"""How much code there is, and in how many files one CSV row runs: `python benchmarks/code_size.py`.

A file counts if one of its functions is called while `chessdiff rate` turns a CSV file of one row into CSV.
What runs only because a module is imported does not count. This measures whichever chessdiff is imported.
"""

import argparse
import sys
import threading
from importlib.util import find_spec
from inspect import CO_OPTIMIZED
from pathlib import Path
from tempfile import TemporaryDirectory

PACKAGE = Path(find_spec("chessdiff").origin).parent
ROW = "id,fen,moves\nmorphy,kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1,a1a6 b7a6 b6b7\n"


def files_that_rate_a_row():
    from chessdiff.cli.main import app

    called = set()

    def watch(frame, event, _):
        code = frame.f_code
        is_our_function = code.co_flags & CO_OPTIMIZED and code.co_filename.startswith(str(PACKAGE))
        if event == "call" and is_our_function and code.co_filename not in called and not importing(frame):
            called.add(code.co_filename)

    with TemporaryDirectory() as folder:
        source, output = Path(folder, "one.csv"), Path(folder, "rated.csv")
        source.write_text(ROW)
        threading.setprofile(watch)
        sys.setprofile(watch)
        app(["rate", str(source), "-o", str(output)], standalone_mode=False)
        sys.setprofile(None)
        assert "morphy" in output.read_text()
    return sorted(Path(file).relative_to(PACKAGE) for file in called)


def importing(frame):
    while frame and "importlib._bootstrap" not in frame.f_code.co_filename:
        frame = frame.f_back
    return frame is not None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", action="store_true", help="list the files in which the row runs code")
    arguments = parser.parse_args()
    lengths = [len(path.read_bytes().splitlines()) for path in PACKAGE.rglob("*.py")]
    files = files_that_rate_a_row()
    print(f"{len(lengths)} source files, {sum(lengths):,} lines. One CSV row runs code in {len(files)}.")
    if arguments.names:
        print(*files, sep="\n")


if __name__ == "__main__":
    main()
