"""Compares every floating-point MFMA with Microsoft's bit-exact model, MMA-Sim (PyPI's mmasim).

    warpsmith sim --gpu mi300 -- python compare.py gfx942

Each instruction is assembled into a kernel of its own, and runs through the stand-in for HIP.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from mmasim.amd.sim import MFMA

ROUNDS = 12
FP8 = {"fp8": torch.float8_e4m3fnuz, "bf8": torch.float8_e5m2fnuz}
TYPES = {"f32": torch.float32, "xf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
TYPES |= {"f64": torch.float64, **FP8}


def names(shapes: str, *kinds: str) -> list[str]:
    return [shape + kind for shape in shapes.split() for kind in kinds]


OLD = names("32x32x1 16x16x1 4x4x1 32x32x2 16x16x4", "f32")
OLD += names("32x32x4 16x16x4 4x4x4 32x32x8 16x16x16", "f16")
OLD += names("32x32x2 16x16x2 4x4x2 32x32x4 16x16x8", "bf16")
LONG_BF16 = ["32x32x4", "16x16x4", "4x4x4", "32x32x8", "16x16x16"]
NEW = names("32x32x1_2b 16x16x1_4b 4x4x1_16b 32x32x2 16x16x4", "_f32")
NEW += names("16x16x8 32x32x4", "_xf32")
NEW += names("32x32x4_2b 16x16x4_4b 4x4x4_16b 32x32x8 16x16x16", "_f16", "_bf16")
NEW += names("16x16x32 32x32x16", *(f"_{a}_{b}" for a in FP8 for b in FP8))
TARGETS = {
    "gfx908": ("CDNA1", [f"f32_{name}" for name in OLD]),
    "gfx90a": (
        "CDNA2",
        [f"f32_{name}" for name in OLD]
        + [f"f32_{shape}bf16_1k" for shape in LONG_BF16]
        + ["f64_16x16x4f64"],
    ),
    "gfx942": ("CDNA3", [f"f32_{name}" for name in NEW] + ["f64_16x16x4_f64"]),
}

# The registers of A, B and C lie one after another in the kernel's one buffer, and D replaces C.
KERNEL = """
.text
.globl k
.p2align 8
.type k,@function
k: s_load_dwordx2 s[0:1], s[0:1], 0
   v_lshlrev_b32 v0, 2, v0
   s_waitcnt lgkmcnt(0)
{body}
   s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 128
  .amdhsa_next_free_sgpr 8
  {accumulators}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.kernels:
  - {{.name: k, .symbol: k.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .wavefront_size: 64, .group_segment_fixed_size: 0, .private_segment_fixed_size: 0,
     .sgpr_count: 8, .vgpr_count: 128, .max_flat_workgroup_size: 64,
     .args: [{{.size: 8, .offset: 0, .value_kind: by_value}}]}}
.end_amdgpu_metadata
"""

hip = ctypes.CDLL("libamdhip64.so.6")


def call(name, *arguments):
    assert getattr(hip, name)(*arguments) == 0, name


def load_kernel(target, name, factor_words, sum_words):
    def place(word):
        return f"v_add_u32 v1, {256 * word}, v0"

    lines = []
    for word in range(2 * factor_words + sum_words):
        is_sum = word >= 2 * factor_words
        to = 8 if is_sum else 2 + word // factor_words * 2 + word % factor_words
        lines += [place(word), f"global_load_dword v{to}, v1, s[0:1]", "s_waitcnt vmcnt(0)"]
        lines += [f"v_accvgpr_write_b32 a{word - 2 * factor_words}, v8"] if is_sum else []
    sums = f"a[0:{sum_words - 1}]"
    a, b = (f"v[{first}:{first + factor_words - 1}]" for first in (2, 4))
    lines += ["s_nop 3", f"v_mfma_{name} {sums}, {a}, {b}, {sums}", "s_nop 15", "s_nop 3"]
    for word in range(sum_words):
        lines += [f"v_accvgpr_read_b32 v8, a{word}", place(2 * factor_words + word)]
        lines += ["global_store_dword v1, v8, s[0:1]"]
    offset = "" if target == "gfx908" else ".amdhsa_accum_offset 64"
    source = KERNEL.format(body="\n".join(lines), accumulators=offset)
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    with tempfile.TemporaryDirectory() as folder:
        assemble = f"llvm-mc-19 -triple=amdgcn-amd-amdhsa -mcpu={target} -filetype=obj -o k.o"
        assemble += " && ld.lld-19 -shared k.o -o k.co"
        subprocess.run(assemble, shell=True, check=True, input=source, text=True, cwd=folder)
        call("hipModuleLoad", ctypes.byref(module), bytes(Path(folder, "k.co")))
    call("hipModuleGetFunction", ctypes.byref(kernel), module, b"k")
    return kernel


def run(kernel, words):
    device = ctypes.c_void_p()
    host, size = ctypes.c_void_p(words.data_ptr()), ctypes.c_size_t(words.nbytes)
    call("hipMalloc", ctypes.byref(device), size)
    call("hipMemcpyHtoD", device, host, size)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(device))
    call("hipModuleLaunchKernel", kernel, 1, 1, 1, 64, 1, 1, 0, None, arguments, None)
    call("hipMemcpyDtoH", host, device, size)
    call("hipFree", device)


def draw(shape, dtype, round_number):
    """Ever wider exponents, with some zeros; the last rounds have subnormals and infinities."""
    spread, centre = [(0, 0), (2, 0), (5, 0), (3, -12)][round_number % 4]
    values = (
        torch.randn(shape, dtype=torch.float64)
        * 2 ** (centre + spread * torch.randn(shape)).round()
    )
    values[torch.rand(shape) < 0.1] = 0
    if dtype in FP8.values():
        return values.clamp(-200, 200).to(dtype)
    values = values.clamp(-6e4, 6e4)
    if round_number == ROUNDS - 1:
        values[torch.rand(shape) < 0.01] = torch.inf
    return values.to(dtype)


def words_of(lanes):
    """From [lane, value] to [register, lane]."""
    return lanes.contiguous().view(torch.int32).T


def count_differences(target, architecture, name):
    side, depth = map(int, re.search(r"_(\d+)x\d+x(\d+)", name).groups())
    kinds = re.findall("xf32|bf16|f16|f32|f64|fp8|bf8", name)
    result_type, a_type, b_type = (TYPES[kinds[i]] for i in (0, 1, -1))
    is_short = "bf16" in name and target != "gfx942" and not name.endswith("_1k")
    per_lane = (
        1
        if kinds[1] in ("f32", "f64")
        else 2
        if is_short or kinds[1] == "xf32"
        else 8 // a_type.itemsize
    )
    blocks = 64 * per_lane // (side * depth)
    count = side * side * blocks // 64

    lane, result = torch.arange(64)[:, None], torch.arange(count)[None, :]
    group = lane // side
    if result_type == torch.float64:
        block, row = 0 * result, group + 4 * result
    elif side == 4:
        block, row = group, result
    else:
        block, row = (
            result // (side * side // 64),
            result % 4 + 4 * group + result % (side * side // 64) // 4 * 8,
        )
    in_factor = (group % blocks, lane % side, group // blocks * per_lane + torch.arange(per_lane))
    in_sum = (block, row, lane % side)

    model = MFMA(architecture, name)
    sum_words = count * result_type.itemsize // 4
    kernel = load_kernel(target, name, per_lane * a_type.itemsize // 4, sum_words)
    differences = 0
    for number in range(ROUNDS):
        a, b = (draw((blocks, side, depth), dtype, number) for dtype in (a_type, b_type))
        c = draw((blocks, side, side), result_type, number + number // 4)
        factors = [
            x.view(torch.uint8)[in_factor] if x.itemsize == 1 else x[in_factor] for x in (a, b)
        ]
        words = torch.cat([words_of(x) for x in (*factors, c[in_sum])]).contiguous()
        run(kernel, words)
        got = words[-sum_words:].T.contiguous().view(result_type)
        want = torch.stack([model(a[i], b[i].T, c[i]) for i in range(blocks)])[in_sum]
        differences += int((~((got == want) | (got.isnan() & want.isnan()))).sum())
    return differences, ROUNDS * count * 64


def main(target):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    architecture, names = TARGETS[target]
    wrong = total = 0
    for name in names:
        differences, count = count_differences(target, architecture, name)
        if differences:
            print(f"v_mfma_{name}: {differences} of {count} results differ")
        wrong, total = wrong + differences, total + count
    print(f"{target}: {len(names)} instructions, {total} results, {wrong} differ")
    return int(wrong != 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
