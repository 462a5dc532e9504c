"""Read a table of predictions, such as `rate` and a training run write."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from chessdiff.errors import FormatError


def read_column(path: Path, column: str) -> tuple[list[str], NDArray[np.float64]]:
    """The ids and numbers of a CSV file's rows that have one in `column`. Raises `FormatError`."""
    ids, numbers = [], []
    try:
        with path.open(newline="", encoding="utf-8") as file:
            reader = csv.DictReader(file)
            if not {"id", column} <= set(reader.fieldnames or ()):
                raise FormatError(f"{path} needs the columns id and {column}")
            for row in reader:
                if row[column]:
                    ids.append(row["id"])
                    numbers.append(float(row[column]))
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None
    except FormatError:
        raise
    except (ValueError, csv.Error) as error:
        raise FormatError(f"{path}, line {reader.line_num}: {error}") from None
    return ids, np.array(numbers)
