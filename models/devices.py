"""What differs between training on a CPU and on a GPU."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

WARM_UP_CALLS = 3
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def usable(device: str) -> torch.device:
    if device != "cpu" and not torch.cuda.is_available():
        print("This torch cannot use the GPU, so the CPU trains instead.", file=sys.stderr)
        return torch.device("cpu")
    return torch.device(device)


def is_gpu(device: torch.device) -> bool:
    """It picks the form of every computation, so tests can have the CPU run the GPU's."""
    return device.type == "cuda"


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies it; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported() and torch.backends.mkldnn.is_available()


@cache
def keep_freed_memory() -> None:
    """glibc gives large blocks back at once, and faulting them in again costs a fifth of a step."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def _capture(compute: Callable[[], None]) -> Callable[[], None]:
    # Libraries must have chosen their algorithms and workspaces first, away from the main stream.
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UP_CALLS):
            compute()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        compute()
    return graph.replay


def graphed(compute: Callable[[], None], result: Tensor) -> Callable[[], None]:
    """On a GPU, `compute` as one CUDA graph, if replaying that gives the same `result`.

    It must read and write fixed buffers only, and give the same result when it is called again.
    """
    if not is_gpu(result.device):
        return compute
    compute()
    expected = result.clone()
    try:
        replay = _capture(compute)
        result.zero_()
        replay()
    except RuntimeError as error:
        print(f"Training goes on without a CUDA graph: {error}", file=sys.stderr)
        return compute
    # Sums on a GPU come in any order, and a member that has diverged gives NaN either way.
    if (result - expected).nan_to_num(0, 0, 0).norm() <= 0.05 * expected.nan_to_num(0, 0, 0).norm():
        return replay
    print("Training goes on without a CUDA graph, which gave other gradients.", file=sys.stderr)
    return compute
