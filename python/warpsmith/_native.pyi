import enum
from collections.abc import Callable, Sequence
from typing import Any

def version() -> str: ...

# plans.cpp

class Access(enum.Enum):
    unused = ...
    read = ...
    write = ...
    update = ...

class Operand:
    @property
    def name(self) -> str: ...
    @property
    def desc(self) -> TensorDesc: ...
    @property
    def access(self) -> Access: ...

class Operation:
    @property
    def text(self) -> str: ...
    @property
    def operands(self) -> list[Operand]: ...
    @property
    def work(self) -> float:
        """Its arithmetic operations and the bytes that it moves, as one measure of size."""
    def with_alignment(self, bytes: int, /) -> Operation: ...

def parse(line: str, /) -> list[Operation]: ...
def kernels_at_hand() -> int: ...

class Plan:
    @property
    def solver(self) -> str: ...
    @property
    def workspace_bytes(self) -> int: ...
    def bound_to(self, operation: Operation, /) -> Plan: ...
    # With no stream, it waits for the device.
    def run(self, operands: Sequence[int], workspace: int, stream: int | None, /) -> None: ...

class Draft:
    @property
    def kernels(self) -> list[str]: ...
    def load(self, kernel: int, /) -> None: ...
    def adapted_to(self, operation: Operation, /) -> Draft | None:
        """The same solver and config, if they are right for it and their kernels are at hand."""
    def plan(self, is_lasting: bool = True) -> Plan: ...

class Context:
    def __init__(self, device: str, /) -> None: ...
    def plan(self, operation: Operation, solver: str = "") -> Plan: ...
    def draft(self, operation: Operation, /) -> Draft | None: ...
    def substitute(self, operation: Operation, /) -> tuple[Draft, bool] | None:
        """The best choice whose kernels are at hand, and whether it is near the best of all."""
    def rivals(self, operation: Operation, most: int, /) -> list[str]: ...

# arrays.cpp

class TensorDesc:
    def __init__(self, dtype: str, shape: Sequence[int], strides: Sequence[int], /) -> None: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def span(self) -> int: ...
    @property
    def is_dense(self) -> bool: ...
    def has_elements_of(self, other: TensorDesc, /) -> bool: ...

class View:
    def __init__(
        self,
        address: int,
        dtype: str,
        shape: Sequence[int],
        strides: Sequence[int],
        device: tuple[int, int],
        /,
    ) -> None: ...
    @property
    def address(self) -> int: ...
    @property
    def desc(self) -> TensorDesc: ...
    @property
    def device(self) -> tuple[int, int]: ...

def view_of_export(array: Any, /) -> View: ...
def allows_writes(capsule: object, /) -> bool: ...
def allocate(context: Context, desc: TensorDesc, device: tuple[int, int], /) -> Any: ...

# call.cpp

class Reader:
    def __init__(self, view: Callable[[Any], View], /) -> None: ...
    # For tensors of exactly these types that `view` would not refuse, it is not called.
    def take_tensors_directly(
        self,
        types: Sequence[type],
        exchange: object,
        is_grad_enabled: Callable[[], bool],
        forward_ad_levels: dict[str, Any],
        /,
    ) -> None: ...

class PreparedCall:
    # A place counts the call's arrays, and then the new ones. Framework explains the functions.
    def __init__(
        self,
        plan: Plan,
        operands: Sequence[int | None],
        written: Sequence[int],
        results: Sequence[int],
        allocators: Sequence[Callable[[], Any]],
        workspace: Callable[[], Any] | None,
        stream: Callable[[], int] | None,
        claim: Callable[[Any], None],
        wrap: Callable[[Any], Any] | None,
        count: Callable[[], None] | None,
    ) -> None: ...

class Caller:
    def __init__(
        self,
        reader_of: Callable[[Any], Reader],
        plain: Callable[[Any], Any],
        prepare: Callable[..., PreparedCall],
        capacity: int,
        /,
    ) -> None: ...
    def call(
        self, describe: Callable[..., Any], options: tuple[Any, ...], /, **arrays: Any
    ) -> tuple[Any, ...]: ...

# conv.cpp

class Convolution:
    def __init__(
        self,
        stride: Sequence[int],
        padding: Sequence[int],
        padding_after: Sequence[int],
        dilation: Sequence[int],
        output_padding: Sequence[int],
        groups: int,
        transposed: bool,
        allow_tf32: bool,
        /,
    ) -> None: ...

class Fusion:
    slope: float
    fp32_bias: bool
    norm: bool
    norm_affine: bool
    fp32_norm: bool
    epsilon: float
    preactivation: bool
    saved: bool
    coefficients: bool
    mask: bool
    moments: bool
    sums: bool
    per_image: bool
    late_residual: bool

class ConvEpilogue:
    def __init__(
        self,
        alpha: float,
        beta: float,
        bias: bool,
        residual: bool = ...,
        activation: ActivationFunction = ...,
        fusion: Fusion = ...,
        /,
    ) -> None: ...

class Prologue:
    def __init__(
        self,
        addend: bool,
        scales_addend: bool,
        activation: ActivationFunction,
        slope: float,
        mask: bool,
        writes: bool,
        /,
    ) -> None: ...

def conv_output_shape(conv: Convolution, x: TensorDesc, w: TensorDesc, /) -> list[int]: ...
def conv_forward(
    conv: Convolution,
    x: TensorDesc,
    w: TensorDesc,
    y: TensorDesc,
    epilogue: ConvEpilogue,
    prologue: Prologue = ...,
    /,
) -> Operation: ...
def conv_backward_data(
    conv: Convolution,
    dx: TensorDesc,
    w: TensorDesc,
    dy: TensorDesc,
    epilogue: ConvEpilogue,
    prologue: Prologue = ...,
    /,
) -> Operation: ...
def conv_backward_both(
    conv: Convolution,
    dx: TensorDesc,
    w: TensorDesc,
    dy: TensorDesc,
    dw: TensorDesc,
    epilogue: ConvEpilogue,
    prologue: Prologue,
    x_from_saved: bool,
    /,
) -> Operation: ...
def conv_backward_weights(
    conv: Convolution, x: TensorDesc, dw: TensorDesc, dy: TensorDesc, alpha: float, beta: float, /
) -> Operation: ...
def conv_backward_bias(dy: TensorDesc, alpha: float, beta: float, /) -> Operation: ...

# gemm.cpp

class Gemm:
    def __init__(
        self,
        alpha: float,
        beta: float,
        bias: bool,
        allow_tf32: bool,
        residual: bool,
        activation: ActivationFunction,
        fusion: Fusion,
        /,
    ) -> None: ...

def matmul(settings: Gemm, a: TensorDesc, b: TensorDesc, c: TensorDesc, /) -> Operation: ...

# nn.cpp

class ActivationFunction(enum.Enum):
    identity = ...  # And the rest of kActivationFunctionNames.

class PoolingMode(enum.Enum):
    max = ...
    average = ...
    average_with_padding = ...

class Activation:
    def __init__(
        self, function: ActivationFunction, alpha: float, beta: float, gamma: float, /
    ) -> None: ...

class Softmax:
    def __init__(self, dim: int, log: bool, /) -> None: ...

class Pooling:
    def __init__(
        self,
        mode: PoolingMode,
        window: Sequence[int],
        stride: Sequence[int],
        padding: Sequence[int],
        round_up: bool,
        indices: bool,
        /,
    ) -> None: ...

class ResizeMode(enum.Enum):
    nearest = ...
    linear = ...
    linear_corners = ...

class Lrn:
    def __init__(self, size: int, alpha: float, beta: float, k: float, within: bool, /) -> None: ...

def activation_forward(settings: Activation, x: TensorDesc, y: TensorDesc, /) -> Operation: ...
def activation_backward(
    settings: Activation, x: TensorDesc, dy: TensorDesc, dx: TensorDesc, /
) -> Operation: ...
def softmax_forward(settings: Softmax, x: TensorDesc, y: TensorDesc, /) -> Operation: ...
def softmax_backward(
    settings: Softmax, y: TensorDesc, dy: TensorDesc, dx: TensorDesc, /
) -> Operation: ...
def pooling_output_shape(settings: Pooling, x: TensorDesc, /) -> list[int]: ...
def pooling_forward(settings: Pooling, x: TensorDesc, y: TensorDesc, /) -> Operation: ...
def pooling_backward(
    settings: Pooling, x: TensorDesc, y: TensorDesc, dy: TensorDesc, dx: TensorDesc, /
) -> Operation: ...
def lrn_forward(settings: Lrn, x: TensorDesc, y: TensorDesc, /) -> Operation: ...
def lrn_backward(settings: Lrn, x: TensorDesc, dy: TensorDesc, dx: TensorDesc, /) -> Operation: ...
def resize_forward(mode: ResizeMode, x: TensorDesc, y: TensorDesc, /) -> Operation: ...
def resize_backward(mode: ResizeMode, dy: TensorDesc, dx: TensorDesc, /) -> Operation: ...

# norm.cpp

class NormKind(enum.Enum):
    batch = ...
    group = ...
    instance = ...
    layer = ...
    rms = ...

class NormPooling:
    def __init__(self, window: int, stride: int, padding: int, /) -> None: ...

class Norm:
    kind: NormKind
    groups: int
    dims: Sequence[int]
    epsilon: float
    scale: bool
    bias: bool
    parameter_type: str
    statistics_type: str
    activation: Activation
    evaluation: bool
    residual: bool
    mask: bool
    pooling: NormPooling
    gate: bool

class NormForward:
    apply: bool
    selection: bool
    residual_coefficients: bool
    def __init__(
        self, momentum: float, out_of_place: bool, moments: bool, coefficients: bool, /
    ) -> None: ...

class NormBackward:
    apply: bool
    def __init__(self, dscale: bool, dbias: bool, dresidual: bool, sums: bool, /) -> None: ...

def norm_statistics_shape(norm: Norm, x: TensorDesc, /) -> list[int]: ...
def norm_output_shape(norm: Norm, x: TensorDesc, /) -> list[int]: ...
def norm_parameter_shape(norm: Norm, x: TensorDesc, /) -> list[int]: ...
def norm_forward(
    norm: Norm, x: TensorDesc, y: TensorDesc, options: NormForward, /
) -> Operation: ...
def norm_squeeze(norm: Norm, x: TensorDesc, dy: TensorDesc | None, /) -> Operation: ...
def norm_backward(
    norm: Norm, x: TensorDesc, dy: TensorDesc, dx: TensorDesc, options: NormBackward, /
) -> Operation: ...

# tensor_ops.cpp

class TensorFunction(enum.Enum):
    add = ...
    multiply = ...
    min = ...
    max = ...

class TensorOp:
    def __init__(
        self, function: TensorFunction, alpha_a: float, alpha_b: float, beta: float, /
    ) -> None: ...

class Patches:
    def __init__(
        self,
        window: Sequence[int],
        stride: Sequence[int],
        padding: Sequence[int],
        padding_after: Sequence[int],
        dilation: Sequence[int],
        /,
    ) -> None: ...

def tensor_transform(x: TensorDesc, y: TensorDesc, alpha: float, beta: float, /) -> Operation: ...
def tensor_op(settings: TensorOp, a: TensorDesc, b: TensorDesc, c: TensorDesc, /) -> Operation: ...
def im2col_output_shape(patches: Patches, image: TensorDesc, /) -> list[int]: ...
def im2col(patches: Patches, image: TensorDesc, columns: TensorDesc, /) -> Operation: ...
def col2im(patches: Patches, image: TensorDesc, columns: TensorDesc, /) -> Operation: ...

# topk.cpp

class TopK:
    def __init__(self, k: int, dim: int, largest: bool, sorted: bool, /) -> None: ...

def top_k_output_shape(settings: TopK, x: TensorDesc, /) -> list[int]: ...
def top_k(
    settings: TopK,
    x: TensorDesc,
    values: TensorDesc | None,
    indices: TensorDesc,
    lengths: TensorDesc | None,
    /,
) -> Operation: ...

class Sort:
    def __init__(self, dim: int, descending: bool, /) -> None: ...

def sort(
    settings: Sort, x: TensorDesc, values: TensorDesc | None, indices: TensorDesc, /
) -> Operation: ...
def kth_value(
    k: int, dim: int, x: TensorDesc, values: TensorDesc, indices: TensorDesc, /
) -> Operation: ...
def median(dim: int, x: TensorDesc, values: TensorDesc, indices: TensorDesc, /) -> Operation: ...

class FilterOrder(enum.Enum):
    vllm = 0
    sglang = 1

class Sampling:
    def __init__(
        self, temperature: float, top_k: int, top_p: float, min_p: float, order: FilterOrder, /
    ) -> None: ...

class SamplingTensors:
    def __init__(
        self,
        tokens: TensorDesc,
        seed: TensorDesc,
        position: TensorDesc | None,
        temperature: TensorDesc | None,
        top_k: TensorDesc | None,
        top_p: TensorDesc | None,
        min_p: TensorDesc | None,
        log_probabilities: TensorDesc | None,
        /,
    ) -> None: ...

def sample(settings: Sampling, logits: TensorDesc, tensors: SamplingTensors, /) -> Operation: ...

# torch/kernel.cpp

MOST_PARAMETERS: int
MOST_ANSWERS: int  # That a Kernel keeps.

def load_torch_abi(library: str, /) -> bool: ...

class Tally:
    def add(self) -> None: ...
    def read(self, reset: bool, /) -> int: ...

class Replay:
    def __init__(
        self,
        gpu: int | None,
        news: Sequence[TensorDesc],
        launches: Sequence[tuple[Plan, Sequence[int | None]]],
        written: Sequence[int],
        results: Sequence[int | None],
    ) -> None: ...

class Answer:
    def __init__(
        self, replay: Replay | None, tallies: Sequence[Tally], is_stopgap: bool = False
    ) -> None: ...

class ParameterKind(enum.Enum):
    tensor = ...
    number = ...
    bool = ...

class Parameter:
    def __init__(self, kind: ParameterKind, is_list: bool, is_optional: bool, /) -> None: ...

class Kernel:
    def __init__(
        self,
        operator: str,
        backend: str,
        detour: str,  # The private operator, whose kernel is this object.
        parameters: Sequence[Parameter],
        results: int,
        switches: Sequence[Callable[[], object]],  # Their hashes are part of a signature.
        pass_over: Callable[[], Answer | None],  # For a signature that has no answer yet.
        keeps_stopgap: Callable[[float], bool],  # Is given the answer's age in seconds.
        # Gives the results, any answer to keep, and anything to do when PyTorch has the results.
        decide: Callable[..., tuple[Any, Answer | None, Callable[[], None] | None]],
        original: Callable[..., Any],
        /,
    ) -> None: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...
    def forget(self) -> None: ...

class Library:
    def __init__(self, key: str, /) -> None: ...
    def add(self, kernel: Kernel, /) -> None: ...
    def close(self) -> None: ...
