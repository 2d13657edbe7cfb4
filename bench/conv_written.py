"""Networks that torchvision, timm and transformers lack, written out as their convolutions."""

from collections.abc import Callable
from typing import Any

import timm
import torch

Network = Callable[[Any], Any]
Size = int | tuple[int, ...]


def unet(rank: int, inputs: int, widths: list[int], classes: int) -> Network:
    """nnU-Net's: two convolutions a stage, strided going down and transposed coming up."""
    conv, transposed = (getattr(torch.nn, f"{kind}{rank}d") for kind in ("Conv", "ConvTranspose"))

    def run(x: Any) -> Any:
        skips: list[Any] = []
        for before, width in zip([inputs, *widths], widths, strict=False):
            x = conv(width, width, 3, 1, 1)(conv(before, width, 3, 2 if skips else 1, 1)(x))
            skips.append(x)
        for skip in reversed(skips[:-1]):
            width = skip.shape[1]
            x = torch.cat([transposed(x.shape[1], width, 2, 2)(x), skip], 1)
            x = conv(width, width, 3, 1, 1)(conv(2 * width, width, 3, 1, 1)(x))
        return conv(widths[0], classes, 1)(x)

    return run


def mednext(taps: int, inputs: int, classes: int) -> Network:
    """MedNeXt-S: ConvNeXt's block in three dimensions, which also resamples."""
    conv, transposed = torch.nn.Conv3d, torch.nn.ConvTranspose3d

    def block(x: Any, width: int, kind: Any = conv, stride: int = 1) -> Any:
        channels = x.shape[1]
        x = kind(channels, channels, taps, stride, taps // 2, groups=channels)(x)
        x = conv(2 * channels, width, 1)(conv(channels, 2 * channels, 1)(x))
        return x if kind is conv else torch.nn.functional.pad(x, (1, 0) * 3)

    def run(x: Any) -> Any:
        x = conv(inputs, 32, 1)(x)
        for width in (32, 64, 128, 256):
            x = block(block(x, width), 2 * width, stride=2)
        for width in (256, 128, 64, 32):
            x = block(block(x, 2 * width), width, transposed, 2)
        return conv(32, classes, 1)(x)

    return run


def diffusion_unet(widths: list[int], latents: int = 4) -> Network:
    """The convolutions of Stable Diffusion's U-Net, whose attention has none."""
    conv = torch.nn.Conv2d

    def block(x: Any, width: int) -> Any:
        if x.shape[1] != width:
            conv(x.shape[1], width, 1)(x)
        return conv(width, width, 3, 1, 1)(conv(x.shape[1], width, 3, 1, 1)(x))

    def run(x: Any) -> Any:
        skips = [conv(latents, widths[0], 3, 1, 1)(x)]
        for level, width in enumerate(widths, 1):
            for _ in range(2):
                skips.append(block(skips[-1], width))
            if level < len(widths):
                skips.append(conv(width, width, 3, 2, 1)(skips[-1]))
        x = skips[-1]
        for width in reversed(widths):
            for _ in range(3):
                x = block(torch.cat([x, skips.pop()], 1), width)
            if skips:
                x = conv(width, width, 3, 1, 1)(torch.nn.functional.interpolate(x, scale_factor=2))
        return conv(widths[0], latents, 3, 1, 1)(x)

    return run


def latent_decoder(latents: int) -> Network:
    """The convolutions of a diffusion model's image decoder."""
    conv = torch.nn.Conv2d

    def run(x: Any) -> Any:
        x = conv(latents, 512, 3, 1, 1)(x)
        for level, width in enumerate((512, 512, 256, 128)):
            if x.shape[1] != width:
                conv(x.shape[1], width, 1)(x)
            x = conv(width, width, 3, 1, 1)(conv(x.shape[1], width, 3, 1, 1)(x))
            if level < 3:
                x = conv(width, width, 3, 1, 1)(torch.nn.functional.interpolate(x, scale_factor=2))
        return conv(128, 3, 3, 1, 1)(x)

    return run


def chain(*layers: tuple[int, ...]) -> Network:
    """Each layer is its filters, their side, and the factor of a pixel shuffle after it."""

    def run(x: Any) -> Any:
        for filters, taps, factor in layers:
            x = torch.nn.Conv2d(x.shape[1], filters, taps, 1, taps // 2)(x)
            x = torch.nn.functional.pixel_shuffle(x, factor)
        return x

    return run


def esrgan(x: Any) -> Any:
    """One of its identical dense blocks, between its head and its upsampling tail."""
    x = chain((64, 3, 1))(x)
    for _ in range(4):
        x = torch.cat([x, chain((32, 3, 1))(x)], 1)
    x = chain((64, 3, 1))(x)
    for _ in range(2):
        x = chain((64, 3, 1))(torch.nn.functional.interpolate(x, scale_factor=2))
    return chain((3, 3, 1))(x)


def _same(x: Any, filters: int, taps: Size = 1, stride: Size = 1, **options: Any) -> Any:
    """A convolution of x's rank, padded so that only the stride changes the size."""
    rank = x.dim() - 2
    sides = (taps,) * rank if isinstance(taps, int) else taps
    padding = tuple((side - 1) // 2 * options.get("dilation", 1) for side in sides)
    kind = getattr(torch.nn, f"Conv{rank}d")
    return kind(x.shape[1], filters, sides, stride, padding, **options)(x)


def _normed(x: Any, filters: int, taps: Size = 1, stride: Size = 1, **options: Any) -> Any:
    """The same before a batch norm, which makes a bias needless."""
    return _same(x, filters, taps, stride, bias=False, **options)


def _enlarged(x: Any, factor: Size = 2) -> Any:
    return torch.nn.functional.interpolate(x, scale_factor=factor)


def _pooled(x: Any) -> Any:
    return x.mean(tuple(range(2, x.dim())), keepdim=True)


def yolov8m(x: Any) -> None:
    def stage(x: Any, width: int, blocks: int) -> Any:
        parts = list(_normed(x, width).chunk(2, 1))
        for _ in range(blocks):
            parts.append(_normed(parts[-1], width // 2, 3))
        return _normed(torch.cat(parts, 1), width)

    levels = [_normed(x, 48, 3, 2)]
    for width, blocks in ((96, 2), (192, 4), (384, 4), (576, 2)):
        levels.append(stage(_normed(levels[-1], width, 3, 2), width, blocks))
    coarse = _normed(torch.cat([_normed(levels[4], 288)] * 4, 1), 576)
    middle = stage(torch.cat([_enlarged(coarse), levels[3]], 1), 384, 2)
    heads = [stage(torch.cat([_enlarged(middle), levels[2]], 1), 192, 2)]
    for skip in (middle, coarse):
        lower = _normed(heads[-1], heads[-1].shape[1], 3, 2)
        heads.append(stage(torch.cat([lower, skip], 1), skip.shape[1], 2))
    for head in heads:
        for width, outputs in ((64, 64), (192, 80)):
            _same(_normed(_normed(head, width, 3), width, 3), outputs)


def x3d_m(x: Any) -> Any:
    x = _normed(_normed(x, 24, (1, 3, 3), (1, 2, 2)), 24, (5, 1, 1), groups=24)
    for width, squeezed in ((24, 8), (48, 8), (96, 16), (192, 32)):
        inner = width * 9 // 4
        _normed(x, width, 1, (1, 2, 2))
        for stride in (2, 1):
            x = _normed(_normed(x, inner), inner, 3, (1, stride, stride), groups=inner)
            _same(_same(_pooled(x), squeezed), inner)
            x = _normed(x, width)
    return _normed(_pooled(_normed(x, 432)), 2048)


def vnet(x: Any) -> Any:
    x = _same(x, 16, 5)
    for width in (32, 64, 128, 256):
        x = _same(_same(x, width, 2, 2), width, 5)
    for width in (256, 128, 64, 32):
        x = torch.nn.ConvTranspose3d(x.shape[1], width // 2, 2, 2)(x)
        x = _same(torch.cat([x, x], 1), width, 5)
    return _same(_same(x, 2, 5), 2)


def segresnet(x: Any) -> Any:
    x = _normed(_normed(x, 32, 3), 32, 3)
    for width in (64, 128, 256):
        x = _normed(_normed(x, width, 3, 2), width, 3)
    for width in (128, 64, 32):
        x = _enlarged(_normed(x, width))
    return _same(x, 3)


def quartznet(x: Any) -> Any:
    def separable(x: Any, width: int, taps: int, stride: int = 1, dilation: int = 1) -> Any:
        channels = x.shape[1]
        return _normed(
            _normed(x, channels, taps, stride, groups=channels, dilation=dilation), width
        )

    x = separable(x, 256, 33, 2)
    for width, taps in ((256, 33), (256, 39), (512, 51), (512, 63), (512, 75)):
        x = separable(separable(x, width, taps), width, taps)
    return _same(_normed(separable(x, 512, 87, dilation=2), 1024), 29)


def ecapa_tdnn(x: Any) -> Any:
    x = _same(x, 1024, 5)
    for dilation in (2, 3, 4):
        _same(_same(x, 1024)[:, :128], 128, 3, dilation=dilation)
    _same(_same(_pooled(x), 128), 1024)
    x = _same(torch.cat([x] * 3, 1), 3072)
    _same(_same(torch.cat([x] * 3, 1), 128), 3072)
    return _same(_pooled(torch.cat([x] * 2, 1)), 192)


def melgan(x: Any) -> Any:
    """The generator, and one of the discriminators on what it makes."""
    x = _same(x, 512, 7)
    for factor in (8, 8, 2, 2):
        width = x.shape[1] // 2
        x = torch.nn.ConvTranspose1d(2 * width, width, 2 * factor, factor, factor // 2)(x)
        for dilation in (1, 3, 9):
            x = _same(_same(x, width, 3, dilation=dilation), width)
    x = _same(_same(x, 1, 7), 16, 15)
    for width in (64, 256, 1024, 1024):
        x = _same(x, width, 41, 4, groups=x.shape[1] // 4)
    return _same(_same(x, 1024, 5), 1, 3)


def video_decoder(x: Any) -> Any:
    """Wan's, from 16 latent channels. Its causal padding in time is here symmetric."""
    x = _same(_same(_same(x, 16), 384, 3), 384, 3)
    for width, frames in ((384, 2), (192, 2), (96, 1)):
        if frames > 1:
            _same(x, 2 * x.shape[1], (3, 1, 1))
        x = _enlarged(x, (frames, 2, 2))
        _same(x.transpose(1, 2).flatten(0, 1), x.shape[1] // 2, 3)
        x = _same(_same(x[:, : x.shape[1] // 2], width, 3), width, 3)
    return _same(x, 3, 3)


def fsrcnn(x: Any) -> Any:
    x = chain((56, 5, 1), (12, 1, 1), (12, 3, 1), (56, 1, 1))(x)
    return torch.nn.ConvTranspose2d(56, 1, 9, 3, 4, 2)(x)


def imdn(x: Any) -> Any:
    """One of its six identical distilling blocks, between its head and its tail."""
    x = _same(_same(x, 64, 3), 64, 3)
    _same(_same(x[:, :48], 64, 3)[:, :48], 16, 3)
    _same(_same(_pooled(x), 4), 64)
    return _same(_same(torch.cat([_same(x, 64)] * 6, 1), 64), 48, 3)


def efficientdet_d1(x: Any) -> None:
    """One layer of its feature pyramid and of each head, on EfficientNet-B1."""
    backbone = timm.create_model("efficientnet_b1", features_only=True, out_indices=(2, 3, 4))
    levels = [_same(level, 88) for level in backbone.eval()(x)]
    for _ in range(2):
        levels.append(torch.nn.functional.max_pool2d(levels[-1], 2))
    for level in levels:
        for outputs in (88, 810, 36):
            _same(_normed(level, 88, 3, groups=88), outputs)


def pointpillars(x: Any) -> None:
    """From the image of pillars on."""
    enlarged = []
    for width, factor in ((64, 1), (128, 2), (256, 4)):
        x = _normed(_normed(x, width, 3, 2), width, 3)
        enlarged.append(torch.nn.ConvTranspose2d(width, 128, factor, factor, bias=False)(x))
    for outputs in (18, 42, 12):
        _same(torch.cat(enlarged, 1), outputs)


def c3d(x: Any) -> Any:
    x = torch.nn.functional.max_pool3d(_same(x, 64, 3), (1, 2, 2))
    for widths in ((128,), (256, 256), (512, 512), (512, 512)):
        for width in widths:
            x = _same(x, width, 3)
        x = torch.nn.functional.max_pool3d(x, 2)
    return x


def slowfast(x: Any) -> None:
    def stage(x: Any, width: int, frames: int, stride: int) -> Any:
        _normed(x, 4 * width, 1, (1, stride, stride))
        for step in (stride, 1):
            x = _normed(_normed(x, width, (frames, 1, 1)), width, (1, 3, 3), (1, step, step))
            x = _normed(x, 4 * width)
        return x

    def stem(x: Any, width: int, frames: int) -> Any:
        x = _normed(x, width, (frames, 7, 7), (1, 2, 2))
        return torch.nn.functional.max_pool3d(x, (1, 2, 2))

    slow, fast = stem(x[:, :, ::4], 64, 1), stem(x, 8, 5)
    for width, frames, stride in ((64, 1, 1), (128, 1, 2), (256, 3, 2), (512, 3, 2)):
        lateral = _normed(fast, 2 * fast.shape[1], (7, 1, 1), (4, 1, 1))
        slow = stage(torch.cat([slow, lateral], 1), width, frames, stride)
        fast = stage(fast, width // 8, 3, stride)


def swin_unetr(x: Any) -> Any:
    """The residual blocks around its transformer, whose outputs are here made by pooling."""

    def block(x: Any, width: int) -> Any:
        if x.shape[1] != width:
            _normed(x, width)
        return _normed(_normed(x, width, 3), width, 3)

    skips = [block(x, 48), _same(x, 48, 2, 2)]
    for _ in range(4):
        skips.append(torch.nn.functional.avg_pool3d(torch.cat([skips[-1]] * 2, 1), 2))
    x = block(skips.pop(), 768)
    for skip in reversed(skips):
        width = skip.shape[1]
        x = torch.nn.ConvTranspose3d(x.shape[1], width, 2, 2, bias=False)(x)
        x = block(torch.cat([x, skip], 1), width)
    return _same(x, 14)


def attention_unet(x: Any) -> Any:
    skips: list[Any] = []
    for width in (64, 128, 256, 512, 1024):
        x = torch.nn.functional.max_pool2d(x, 2) if skips else x
        skips.append(x := _same(_same(x, width, 3), width, 3))
    for skip in reversed(skips[:-1]):
        width = skip.shape[1]
        x = _same(_enlarged(x), width, 3)
        _same(_same(skip, width // 2), 1)
        x = _same(_same(torch.cat([x, skip], 1), width, 3), width, 3)
    return _same(x, 1)


def conv_tasnet(x: Any) -> Any:
    encoded = torch.nn.Conv1d(1, 512, 16, 8, bias=False)(x)
    x = _same(encoded, 128)
    for power in range(8):
        x = _same(_same(_same(x, 512), 512, 3, groups=512, dilation=2**power), 128)
    _same(x, 1024)
    return torch.nn.ConvTranspose1d(512, 1, 16, 8, bias=False)(encoded)


def demucs(x: Any) -> Any:
    """The waveform model of its second version, without the LSTM."""
    widths = [64, 128, 256, 512, 1024, 2048]
    for width in widths:
        x = _same(torch.nn.Conv1d(x.shape[1], width, 8, 4)(x), 2 * width)[:, :width]
    for width, outputs in reversed([*zip(widths, [8, *widths], strict=False)]):
        x = torch.nn.ConvTranspose1d(width, outputs, 8, 4)(_same(x, 2 * width, 3)[:, :width])
    return x


def parallel_wavegan(x: Any) -> Any:
    """One cycle of its generator's dilations."""
    _normed(x.expand(-1, 80, -1), 128)
    x = _same(x, 64)
    for power in range(10):
        x = _same(_same(x, 128, 3, dilation=2**power)[:, :64], 64)
    return _same(x, 1)


def vocos(x: Any) -> None:
    """The generator, whose 1x1 layers are linear ones, and the discriminator of one period."""
    _same(_same(x, 512, 7), 512, 7, groups=512)
    x = torch.empty(len(x), 1, 256 * x.shape[2] // 5, 5)
    for width, stride in ((32, 3), (128, 3), (512, 3), (1024, 3), (1024, 1)):
        x = _same(x, width, (5, 1), (stride, 1))
    _same(x, 1, (3, 1))


def tiny_decoder(x: Any) -> Any:
    """TAESD's."""
    x = _same(x, 64, 3)
    for _ in range(3):
        x = _normed(_enlarged(_same(x, 64, 3)), 64, 3)
    return _same(x, 3, 3)


def nafnet(x: Any) -> Any:
    def block(x: Any) -> Any:
        width = x.shape[1]
        gated = _same(_same(x, 2 * width), 2 * width, 3, groups=2 * width)[:, :width]
        _same(_pooled(gated), width)
        return _same(gated, width)

    x = _same(x, 32, 3)
    for _ in range(4):
        x = _same(block(x), 2 * x.shape[1], 2, 2)
    for _ in range(4):
        x = torch.nn.functional.pixel_shuffle(_normed(block(x), 2 * x.shape[1]), 2)
    return _same(x, 3, 3)


def yolox_s(x: Any) -> None:
    def cross_stage(x: Any, width: int) -> Any:
        half = _normed(_normed(_normed(x, width // 2), width // 2), width // 2, 3)
        return _normed(torch.cat([half, half], 1), width)

    x, levels = _normed(torch.nn.functional.pixel_unshuffle(x, 2), 32, 3), []
    for width in (64, 128, 256, 512):
        levels.append(x := cross_stage(_normed(x, width, 3, 2), width))
    _normed(torch.cat([x, x], 1), 512)  # After the pyramid of poolings.
    for level in (levels[2], levels[1]):
        width = level.shape[1]
        x = cross_stage(torch.cat([_enlarged(_normed(x, width)), level], 1), width)
        _normed(x, width, 3, 2)
    for level in levels[1:]:
        for outputs in (80, 4, 1):
            _same(_normed(_normed(level, 128), 128, 3), outputs)


def centernet(x: Any) -> None:
    """On ResNet-18, with transposed convolutions going up."""
    x = timm.create_model("resnet18").eval().forward_features(x)
    for _ in range(3):
        x = torch.nn.ConvTranspose2d(x.shape[1], 256, 4, 2, 1, bias=False)(x)
    for outputs in (80, 2):
        _same(_same(x, 64, 3), outputs)


def pix2pix(x: Any) -> None:
    """The U-Net generator, and the discriminator of patches."""
    judged, skips = torch.cat([x, x], 1), []
    for width in (64, 128, 256, 512, 512, 512, 512, 512):
        skips.append(x := _normed(x, width, 4, 2))
    for skip in reversed(skips[:-1]):
        x = torch.nn.ConvTranspose2d(x.shape[1], skip.shape[1], 4, 2, 1, bias=False)(x)
        x = torch.cat([x, skip], 1)
    torch.nn.ConvTranspose2d(128, 3, 4, 2, 1)(x)
    for width, stride in ((64, 2), (128, 2), (256, 2), (512, 1), (1, 1)):
        judged = _same(judged, width, 4, stride)


def inflated_resnet(separates_channels: bool) -> Network:
    """ResNet-50 over frames: I3D's, or the interaction-reduced channel-separated network."""

    def block(x: Any, width: int, stride: int) -> Any:
        steps = (stride if separates_channels else 1, stride, stride)
        if x.shape[1] != 4 * width:
            _normed(x, 4 * width, 1, steps)
        if separates_channels:
            return _normed(_normed(_normed(x, width), width, 3, steps, groups=width), 4 * width)
        return _normed(_normed(_normed(x, width, (3, 1, 1)), width, (1, 3, 3), steps), 4 * width)

    def run(x: Any) -> Any:
        x = _normed(x, 64, (3 if separates_channels else 5, 7, 7), (1, 2, 2))
        x = torch.nn.functional.max_pool3d(x, (1, 2, 2))
        for width, stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
            x = block(block(x, width, stride), width, 1)
        return x

    return run


def highresnet(x: Any) -> Any:
    for width, dilation in ((16, 1), (32, 2), (64, 4)):
        x = _normed(_normed(x, width, 3, dilation=dilation), width, 3, dilation=dilation)
    return _same(_normed(x, 80), 160)


def nested_unet(x: Any) -> Any:
    """UNet++, where each node reads all those before it at its level, and one from below."""
    widths = (32, 64, 128, 256, 512)
    levels: list[list[Any]] = []
    for depth, width in enumerate(widths):
        x = torch.nn.functional.max_pool2d(x, 2) if levels else x
        levels.append([x := _same(_same(x, width, 3), width, 3)])
        for above in reversed(range(depth)):
            joined = torch.cat([*levels[above], _enlarged(levels[above + 1][-1])], 1)
            levels[above].append(_same(_same(joined, widths[above], 3), widths[above], 3))
    return _same(levels[0][-1], 1)


def jasper(x: Any) -> Any:
    x = _normed(x, 256, 11, 2)
    for width, taps in ((256, 11), (384, 13), (512, 17), (640, 21), (768, 25)):
        _normed(x, width)
        x = _normed(_normed(x, width, taps), width, taps)
    return _same(_normed(_normed(x, 896, 29, dilation=2), 1024), 29)


def citrinet(x: Any) -> Any:
    """Citrinet-512, whose three groups of blocks each begin by halving the length."""

    def separable(x: Any, width: int, taps: int, stride: int = 1) -> Any:
        return _normed(_normed(x, x.shape[1], taps, stride, groups=x.shape[1]), width)

    x = separable(x, 512, 5)
    for first, last in ((11, 21), (13, 25), (25, 39)):
        _normed(x, 512, 1, 2)
        x = separable(separable(x, 512, first), 512, first, 2)
        for taps in range(first + 2, last + 1, 2):
            x = separable(x, 512, taps)
    return _same(separable(x, 640, 41), 1025)


def cnn14(x: Any) -> Any:
    """The audio tagger of PANNs, on a spectrogram."""
    for width in (64, 128, 256, 512, 1024, 2048):
        x = torch.nn.functional.avg_pool2d(_normed(_normed(x, width, 3), width, 3), 2)
    return x


def bigvgan(x: Any) -> Any:
    """Each activation runs at twice the rate, between two depthwise low-pass filters."""
    x = _same(x, 512, 7)
    for factor in (8, 8, 2, 2):
        width = x.shape[1] // 2
        x = torch.nn.ConvTranspose1d(2 * width, width, 2 * factor, factor, factor // 2)(x)
        padded = torch.nn.functional.pad(x, (5, 5))
        doubled = torch.nn.ConvTranspose1d(width, width, 12, 2, groups=width, bias=False)(padded)
        torch.nn.Conv1d(width, width, 12, 2, groups=width, bias=False)(doubled[..., 9:-10])
        for taps in (3, 7, 11):
            for dilation in (1, 3, 5):
                _same(x, width, taps, dilation=dilation)
    return _same(x, 1, 7)


def diffwave(x: Any) -> Any:
    """One cycle of its dilations, after the layers that stretch the spectrogram."""
    spectrogram = torch.empty(len(x), 1, 80, x.shape[2] // 256)
    for _ in range(2):
        spectrogram = torch.nn.ConvTranspose2d(1, 1, (3, 32), (1, 16), (1, 8))(spectrogram)
    _same(spectrogram[:, 0], 128)
    x = _same(x, 64)
    for power in range(10):
        x = _same(_same(x, 128, 3, dilation=2**power)[:, :64], 128)[:, :64]
    return _same(_same(x, 64), 1)


def compressing_decoder(x: Any) -> Any:
    """That of Sana's deep compression autoencoder, whose first three levels have attention."""
    for level, width in enumerate((1024, 1024, 512, 512, 256, 128)):
        x = _same(_enlarged(x) if level else x, width, 3)
        if level >= 3:
            x = _same(x, width, 3)
            continue
        keys = _normed(_normed(x, 3 * width), 3 * width, 5, groups=3 * width)
        _normed(keys, 3 * width, groups=3 * width // 32)
        gated = _same(_same(x, 8 * width), 8 * width, 3, groups=8 * width)[:, : 4 * width]
        x = _normed(gated, width)
    return _same(x, 3, 3)


def rdn(x: Any) -> Any:
    """One of its 16 dense blocks, the fusion of them all, and a tail that doubles the size."""
    x = _same(x, 64, 3)
    for _ in range(8):
        x = torch.cat([x, _same(x, 64, 3)], 1)
    return chain((64, 1, 1), (256, 3, 2), (3, 3, 1))(torch.cat([_same(x, 64)] * 16, 1))


def carn_m(x: Any) -> Any:
    x = _same(x, 64, 3)
    for count in (2, 3, 4):
        x = _same(torch.cat([_same(_same(x, 64, 3, groups=4), 64)] * count, 1), 64)
    return _same(torch.nn.functional.pixel_shuffle(_same(x, 256, 3, groups=4), 2), 3, 3)
