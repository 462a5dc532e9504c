import io

import numpy as np
import pytest

from chessdiff._runtime.sessions import open_session
from chessdiff.engines.lc0.nets import find_net
from tests.engines.reference import random_planes
from tests.fake_nets import write_random_net

torch = pytest.importorskip("torch")
PLANES = torch.tensor(random_planes(6)).float()


@pytest.fixture
def net(tmp_path):
    from chessdiff.model.lc0 import Lc0Net

    return Lc0Net.from_file(find_net(str(write_random_net(tmp_path / "net.pb.gz"))))


def test_training_mode_and_the_batch_change_nothing(net):
    expected = net.eval()(PLANES)[0]
    assert expected.shape == (6, 64, net.channels)
    torch.testing.assert_close(net.train().trunk(PLANES[:2]), expected[:2])


def test_every_weight_learns(net):
    before = [weight.detach().clone() for weight in net.parameters()]
    optimiser = torch.optim.Adam(net.parameters(), 1e-3)
    losses = []
    for _ in range(10):
        _, policy, value = net(PLANES)
        loss = torch.nn.functional.cross_entropy(policy, torch.arange(6)) + (value - 0.5).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses == sorted(losses, reverse=True)
    assert not any(map(torch.equal, before, net.parameters()))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_exports_to_onnx_for_any_batch(net):
    exported = io.BytesIO()
    torch.onnx.export(
        net, PLANES[:2], exported, dynamo=False, input_names=["x"], dynamic_axes={"x": {0: "n"}}
    )
    outputs = open_session(exported.getvalue()).run(None, {"x": PLANES.numpy()})
    for found, expected in zip(outputs, net(PLANES), strict=True):
        np.testing.assert_allclose(found, expected.detach(), atol=1e-4)
