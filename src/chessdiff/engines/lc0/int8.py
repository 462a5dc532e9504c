"""Choose the scales at which a net's activations are rounded to bytes."""

import numpy as np
from numpy.typing import NDArray

from chessdiff._runtime.sessions import open_session
from chessdiff.engines.lc0.fp32_graph import fp32_graph
from chessdiff.engines.lc0.graph_writer import PLANES
from chessdiff.engines.lc0.loading import NotConvolutional, load_weights
from chessdiff.engines.lc0.nets import NetFile
from chessdiff.engines.lc0.runtime import check_planes

_QUANTILE = 0.99  # of the boards' peaks, so that one odd board does not coarsen the steps for all
_HEADROOM = 1.15  # clipping costs far more than rounding, and other boards will reach further


def calibrate(file: NetFile, planes: NDArray[np.uint8]) -> dict[str, float] | None:
    """The scales for `EngineNet(file, int8=...)`, from a few hundred boards like those that it will see.

    They have three significant digits, so that machines agree. None means that the net runs only in fp32.
    Raises NetError for a damaged net, and ValueError if there are no boards.
    """
    check_planes(planes)
    if not len(planes):
        raise ValueError("calibration needs at least one board")
    try:
        weights = load_weights(file)
    except NotConvolutional:
        return None
    session = open_session(fp32_graph(weights, 1, taps=True))
    names = [tap.name for tap in session.get_outputs()]
    peaks = [[np.abs(tap).max() for tap in session.run(names, {PLANES: board[None]})] for board in planes]
    return {
        # A second convolution has no ReLU, so half of its byte goes to negative numbers.
        name: float(f"{max(peak, 1e-3) / (127 if name.endswith('conv2') else 255):.3g}")
        for name, peak in zip(names, _HEADROOM * np.quantile(peaks, _QUANTILE, axis=0), strict=True)
    }
