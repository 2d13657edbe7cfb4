"""What a call needs from an array's framework: its memory, its stream and new arrays.

DLPack's capsules say nothing of streams or allocators, and cost more than a launch. So PyTorch,
NumPy and CuPy are asked directly, and only other frameworks for capsules.
"""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from warpsmith import _native
from warpsmith._errors import BadInputError
from warpsmith._native import TensorDesc, View

Array = Any
Sizes = tuple[int, ...]
Device = tuple[int, int]  # DLPack's kind, and the index.

_TYPE_NAMES = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16", "float64": "fp64"}
_FRAMEWORK_TYPE_NAMES = {ours: theirs for theirs, ours in _TYPE_NAMES.items()}
DLPACK_CPU, DLPACK_CUDA, DLPACK_ROCM = 1, 2, 10
_BACK_ENDS = {DLPACK_CUDA: "cuda", DLPACK_ROCM: "hip"}


@functools.lru_cache
def type_name(dtype: Any) -> str:
    """Ours, for any framework's type or its name."""
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    return _TYPE_NAMES.get(name, name)


def framework_type_name(ours: str) -> str:
    return _FRAMEWORK_TYPE_NAMES.get(ours, ours)


class Framework:
    """Any producer of DLPack. Calls use the default stream, and wait for it."""

    def reader(self) -> _native.Reader:
        return _native.Reader(self.view)

    def view(self, array: Array) -> View:
        try:
            return _native.view_of_export(array)
        except TypeError:
            raise self._refusal(array) from None

    def claim(self, array: Array) -> None:
        """Is told of each array that a call is about to write to, and may refuse."""
        try:
            capsule = array.__dlpack__(max_version=(1, 0), copy=False)
        except (TypeError, BufferError, AttributeError):
            raise self._read_only(array) from None
        # Two exports that lie apart are copies, whatever their flags say.
        first, second = self.view(array), self.view(array)
        if not _native.allows_writes(capsule) or first.address != second.address:
            raise self._read_only(array)

    def device_name(self, device: Device) -> str:
        kind, index = device
        if kind == DLPACK_CPU:
            chosen = os.environ.get("WARPSMITH_DEVICE", "").strip().lower()
            return chosen if chosen.startswith("sim") else "sim"
        if kind not in _BACK_ENDS:
            raise BadInputError(
                f"an array is on DLPack device type {kind}; it must be CPU, CUDA or ROCm"
            )
        return f"{_BACK_ENDS[kind]}:{index}"

    def allocator(self, desc: TensorDesc, device: Device) -> Callable[[], Array]:
        """Makes a dense array each time that it is called."""
        context = _native.Context(self.device_name(device))
        return functools.partial(_native.allocate, context, desc, device)

    def stream(self, device: Device) -> Callable[[], int] | None:
        """Gives the current stream. With none, a call waits for the device."""
        return None

    def wrapper(self, like: Array) -> Callable[[Array], Array] | None:
        """Turns what an allocator made into what the caller gets."""
        if not hasattr(like, "__array_namespace__"):
            return None
        from_dlpack: Callable[[Array], Array] = like.__array_namespace__().from_dlpack
        return from_dlpack

    def _refusal(self, array: Array) -> BadInputError:
        return BadInputError(
            f"got {type(array).__name__}; it must be an array that supports DLPack, "
            "of the same framework as the first argument"
        )

    def _read_only(self, array: Array) -> BadInputError:
        return BadInputError(
            f"the call would write to a {type(array).__name__} that is immutable, read-only or "
            "exported as a copy; it must be a writable array"
        )


def _view_of_strided(address: int, array: Array, device: Device) -> View:
    size = array.itemsize
    if not size or any(stride % size for stride in array.strides):
        raise BadInputError(f"the strides are {array.strides} bytes; each must be whole elements")
    strides = [stride // size for stride in array.strides]
    return View(address, type_name(array.dtype), array.shape, strides, device)


class _NumPy(Framework):
    """Unlike NumPy's DLPack export, this takes the bfloat16 of the ml_dtypes package."""

    def __init__(self) -> None:
        self._numpy = sys.modules["numpy"]

    def view(self, array: Array) -> View:
        if not isinstance(array, self._numpy.ndarray):
            raise self._refusal(array)
        return _view_of_strided(array.__array_interface__["data"][0], array, (DLPACK_CPU, 0))

    def claim(self, array: Array) -> None:
        if not array.flags.writeable:
            raise self._read_only(array)

    def allocator(self, desc: TensorDesc, device: Device) -> Callable[[], Array]:
        dtype = self._numpy.dtype(framework_type_name(desc.dtype))
        in_bytes = [stride * dtype.itemsize for stride in desc.strides] if desc.span else None
        return functools.partial(self._numpy.ndarray, desc.shape, dtype, strides=in_bytes)

    def wrapper(self, like: Array) -> None:
        return None


class _CuPy(Framework):
    def __init__(self) -> None:
        self._cupy = sys.modules["cupy"]
        self._kind = DLPACK_ROCM if self._cupy.cuda.runtime.is_hip else DLPACK_CUDA

    def view(self, array: Array) -> View:
        if not isinstance(array, self._cupy.ndarray):
            raise self._refusal(array)
        return _view_of_strided(array.data.ptr, array, (self._kind, array.device.id))

    def claim(self, array: Array) -> None:
        """CuPy has no read-only arrays."""

    def allocator(self, desc: TensorDesc, device: Device) -> Callable[[], Array]:
        cupy, shape = self._cupy, desc.shape
        dtype = cupy.dtype(framework_type_name(desc.dtype))
        in_bytes = tuple(stride * dtype.itemsize for stride in desc.strides)

        def allocate() -> Array:
            with cupy.cuda.Device(device[1]):
                return cupy.ndarray(shape, dtype, cupy.empty(shape, dtype).data, in_bytes)

        return allocate

    def stream(self, device: Device) -> Callable[[], int]:
        return lambda: int(self._cupy.cuda.get_current_stream(device[1]).ptr)

    def wrapper(self, like: Array) -> None:
        return None


class Sketch(NamedTuple):
    """An array with no memory, with which a call tells its operation and does not run."""

    dtype: str
    shape: Sizes
    strides: Sizes


class _Sketches(Framework):
    def view(self, array: Array) -> View:
        return View(0, array.dtype, array.shape, array.strides, (DLPACK_CPU, 0))


def _pytorch() -> Framework:
    from warpsmith._pytorch import PyTorch

    return PyTorch()


@functools.cache
def _framework_of_type(array_type: type) -> Framework:
    known: dict[tuple[str, str], Callable[[], Framework]] = {
        ("torch", "Tensor"): _pytorch,
        (__name__, "Sketch"): _Sketches,
        ("numpy", "ndarray"): _NumPy,
        ("cupy", "ndarray"): _CuPy,
    }
    for (module, name), framework in known.items():
        # An array of a framework that is not imported cannot exist, so nothing is imported here.
        if module in sys.modules and issubclass(array_type, getattr(sys.modules[module], name)):
            return framework()
    return Framework()


def framework_of(array: Array) -> Framework:
    array_type: type = type(array)
    return _framework_of_type(array_type)
