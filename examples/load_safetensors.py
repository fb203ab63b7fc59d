"""Loads a safetensors file into PyTorch through libcmt.

    LD_LIBRARY_PATH=PREFIX/lib python3 load_safetensors.py model.safetensors

In a program, `load_file(path)` takes the place of `safetensors.torch.load_file(path, "cuda")`.
"""

import ctypes
import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, BinaryIO

import torch  # type: ignore[import-not-found, unused-ignore]

cmt = ctypes.CDLL("libcmt.so.1")
cmt.cmt_last_error.restype = c_char_p
cmt.cmt_file_open.argtypes = [c_int, c_int, POINTER(c_void_p)]
cmt.cmt_file_read.argtypes = [c_void_p, c_void_p, c_size_t, c_uint64, c_void_p, POINTER(c_size_t)]
cmt.cmt_file_close.argtypes = [c_void_p]
CMT_ROUTE_AUTO = 0

# A read lets the disk's queue and the link run dry before it returns, so others must fill them.
READERS = 4

LARGEST_HEADER = 100_000_000
DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def check(status: int) -> None:
    if status != 0:
        raise OSError(cmt.cmt_last_error().decode())


def read_header(source: BinaryIO) -> list[tuple[str, Any]]:
    """The tensors' entries, in the order of their bytes."""
    length = int.from_bytes(source.read(8), "little")
    if length > LARGEST_HEADER:
        raise ValueError("not a safetensors file")
    header = json.loads(source.read(length))
    header.pop("__metadata__", None)
    return sorted(header.items(), key=lambda item: item[1]["data_offsets"])


def allocate(name: str, entry: dict[str, Any]) -> torch.Tensor:
    if entry["dtype"] not in DTYPES:
        raise ValueError(f"{name} has the unknown type {entry['dtype']}")
    dtype = getattr(torch, DTYPES[entry["dtype"]])
    begin, end = entry["data_offsets"]
    if begin < 0 or end - begin != math.prod(entry["shape"]) * dtype.itemsize:
        raise ValueError(f"the bytes of {name} do not fit its shape")
    return torch.empty(entry["shape"], dtype=dtype, device="cuda")


def give_thread_a_context(stream: torch.cuda.Stream) -> None:
    torch.cuda.set_device(stream.device)
    stream.synchronize()  # A new thread has no current context until its first such call.


def read(file: c_void_p, tensor: torch.Tensor, offset: int, stream: torch.cuda.Stream) -> None:
    where = tensor.data_ptr(), tensor.nbytes, offset
    check(cmt.cmt_file_read(file, *where, stream.cuda_stream, None))


def load_file(path: str, device: str = "cuda") -> dict[str, torch.Tensor]:
    tensors, reads = {}, []
    with open(path, "rb") as source, torch.cuda.device(device):
        entries = read_header(source)
        start = source.tell()
        stream = torch.cuda.current_stream()
        file = c_void_p()
        check(cmt.cmt_file_open(source.fileno(), CMT_ROUTE_AUTO, ctypes.byref(file)))
        readers = ThreadPoolExecutor(READERS, initializer=give_thread_a_context, initargs=(stream,))
        try:
            for name, entry in entries:
                tensors[name] = allocate(name, entry)
                offset = start + entry["data_offsets"][0]
                reads.append(readers.submit(read, file, tensors[name], offset, stream))
            for pending in reads:
                pending.result()
        finally:
            readers.shutdown(cancel_futures=True)
            cmt.cmt_file_close(file)
    return tensors


if __name__ == "__main__":
    loaded = load_file(sys.argv[1])
    print(f"{len(loaded)} tensors, {sum(tensor.nbytes for tensor in loaded.values())} bytes")
