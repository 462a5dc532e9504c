"""Our own writer of ONNX graphs."""

import subprocess
import sys

import numpy as np
import onnx

from chessdiff.engines.lc0.graphs import TYPES, GraphWriter
from chessdiff.engines.lc0.weights import PLANES
from tests.fake_nets import write_random_net


def test_onnx_reads_what_we_write():
    graph, weights = GraphWriter(2), np.arange(16, dtype=np.float32).reshape(2, 8).T
    flow = graph.op("Transpose", graph.op("Cast", PLANES, to=TYPES["float32"]), perm=[0, 1, 3, 2])
    model = onnx.load_from_string(graph.model({"out": graph.op("MatMul", flow, weights)}))
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(model.graph.initializer[0]), weights)
    [output] = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph.output
    assert [axis.dim_value for axis in output.type.tensor_type.shape.dim] == [2, 112, 8, 2]
    assert {name: onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name)) for name in TYPES} == TYPES


def test_an_lc0_net_runs_without_importing_onnx(tmp_path):
    program = (
        "import sys; from chessdiff.engines.lc0 import nets, runtime;"
        "runtime.EngineNet(nets.find_net(sys.argv[1])); print(*sys.modules)"
    )
    net = write_random_net(tmp_path / "random.pb.gz")
    loaded = subprocess.check_output([sys.executable, "-c", program, net], text=True).split()
    assert "onnxruntime" in loaded
    assert "onnx" not in loaded
