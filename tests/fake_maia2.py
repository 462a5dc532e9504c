"""Small random models of the real `maia2` package, saved as its makers save theirs."""

from importlib.util import find_spec
from pathlib import Path

from tests.support import require

SMALL = {"dim_cnn": 8, "dim_vit": 16, "elo_dim": 4, "num_blocks_cnn": 1, "num_blocks_vit": 1}


def random_maia2(seed, **sizes):
    """One model, which skips the test where the package is missing."""
    require(find_spec("maia2"), "needs the maia2 package: see docs/maia2.md")
    import torch

    from chessdiff.engines.maia2 import random_model

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        model = random_model({"input_channels": 18, "vit_length": 8, **SMALL, **sizes})
        # As initialised, the model would all but ignore the players' ratings.
        for attention, _ in model.transformer.elo_layers:
            attention.elo_query.weight *= 20
            attention.to_out[0].weight *= 5
    return model.eval()


def write_random_maia2(folder):
    """Save two different models in `folder`, and return `(rapid_path, blitz_path)`."""
    models = random_maia2(0), random_maia2(1)
    import torch

    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = Path(folder, "rapid_model.pt"), Path(folder, "blitz_model.pt")
    for model, path in zip(models, paths, strict=True):
        tensors = {f"module.{name}": tensor for name, tensor in model.state_dict().items()}
        torch.save({"model_state_dict": tensors}, path)
    return paths
