"""Other people's engines: lc0 nets, Maia-2 and Stockfish."""

from typing import TYPE_CHECKING

from chessdiff._runtime.exports import lazy_exports

if TYPE_CHECKING:
    from chessdiff.engines.lc0.int8 import calibrate
    from chessdiff.engines.lc0.nets import find_net
    from chessdiff.engines.lc0.runtime import EngineNet, NetOutput
    from chessdiff.engines.maia2 import Maia2
    from chessdiff.engines.stockfish.engine import Stockfish
else:
    __getattr__, __dir__ = lazy_exports(__name__)

__all__ = ["EngineNet", "Maia2", "NetOutput", "Stockfish", "calibrate", "find_net"]
