"""Open an ONNX graph in onnxruntime, on the CPU or on an NVIDIA GPU."""

import onnxruntime

from chessdiff.errors import SettingError

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


def check_device(device: str) -> None:
    """Raise `SettingError` unless this is `cpu`, or `cuda` with an onnxruntime that was built for it."""
    if device not in ("cpu", "cuda"):
        raise SettingError(f"the device is cpu or cuda, not {device!r}")
    if device == "cuda" and _CUDA not in onnxruntime.get_available_providers():
        raise SettingError(
            "the device cuda needs an NVIDIA GPU and onnxruntime's CUDA build, and this one is for the CPU. "
            "Replace it: pip uninstall onnxruntime && pip install 'onnxruntime-gpu[cuda,cudnn]'"
        )


def open_session(model: bytes, threads: int = 1, device: str = "cpu") -> onnxruntime.InferenceSession:
    """A quiet session, whose threads sleep when they have no work. Raises `SettingError` for the device."""
    check_device(device)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # failures reach us as exceptions
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=[_CUDA if device == "cuda" else _CPU])
