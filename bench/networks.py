"""The whole networks that bench/models.py times."""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn import functional

Tensor = Any


class Network(NamedTuple):
    build: Callable[[], Any]
    input_shape: tuple[int, ...]
    trains: bool  # A step under bf16 autocast; or else inference, with bf16 weights.


class _ResidualBlock(nn.Module):  # type: ignore[misc]
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *(nn.GroupNorm(32, before, 1e-6), nn.SiLU(), nn.Conv2d(before, after, 3, padding=1)),
            *(nn.GroupNorm(32, after, 1e-6), nn.SiLU(), nn.Conv2d(after, after, 3, padding=1)),
        )
        self.shortcut = nn.Identity() if before == after else nn.Conv2d(before, after, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.body(x)


class _Attention(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, width, 1e-6)
        self.projections = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.norm(x).flatten(2).transpose(1, 2)
        heads = [project(tokens).unsqueeze(1) for project in self.projections]
        mixed = self.out(functional.scaled_dot_product_attention(*heads).squeeze(1))
        return x + mixed.transpose(1, 2).reshape(x.shape)


def _vae_decoder() -> Any:
    """Of Stable Diffusion's shape."""
    width = 512
    layers = [nn.Conv2d(4, width, 3, padding=1)]
    layers += [_ResidualBlock(width, width), _Attention(width), _ResidualBlock(width, width)]
    for level, after in enumerate((512, 512, 256, 128)):
        layers += [_ResidualBlock(before, after) for before in (width, after, after)]
        width = after
        if level < 3:
            layers += [nn.Upsample(scale_factor=2), nn.Conv2d(width, width, 3, padding=1)]
    tail = nn.GroupNorm(32, width, 1e-6), nn.SiLU(), nn.Conv2d(width, 3, 3, padding=1)
    return nn.Sequential(*layers, *tail)


class _UNet3d(nn.Module):  # type: ignore[misc]
    """Of nnU-Net's shape, for four kinds of scan and four classes."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 320)) -> None:
        super().__init__()
        pairs = list(zip((4, *widths), widths, strict=False))
        self.down = nn.ModuleList(
            self._stage(a, b, 2 if i else 1) for i, (a, b) in enumerate(pairs)
        )
        self.up = nn.ModuleList(nn.ConvTranspose3d(b, a, 2, 2) for a, b in pairs[:0:-1])
        self.merge = nn.ModuleList(self._stage(2 * a, a, 1) for a, _ in pairs[:0:-1])
        self.head = nn.Conv3d(widths[0], 4, 1)

    @staticmethod
    def _stage(before: int, after: int, stride: int) -> Any:
        layers = []
        for channels, step in (before, stride), (after, 1):
            layers += [
                nn.Conv3d(channels, after, 3, step, 1),
                nn.InstanceNorm3d(after, affine=True),
            ]
            layers.append(nn.LeakyReLU(inplace=True))
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            skips.append(x := stage(x))
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1], strict=True):
            x = merge(torch.cat([up(x), skip], 1))
        return self.head(x)


def _torchvision(name: str) -> Callable[[], Any]:
    def build() -> Any:
        import torchvision

        return torchvision.models.get_model(name)

    return build


def _timm(name: str) -> Callable[[], Any]:
    def build() -> Any:
        import timm

        return timm.create_model(name)

    return build


_IMAGES = 128, 3, 224, 224
SUITE = {
    "resnet50": Network(_torchvision("resnet50"), _IMAGES, True),
    "mobilenet_v2": Network(_torchvision("mobilenet_v2"), _IMAGES, True),
    "convnext_tiny": Network(_torchvision("convnext_tiny"), _IMAGES, True),
    "resnet50-inference": Network(_torchvision("resnet50"), _IMAGES, False),
    "vae-decoder": Network(_vae_decoder, (4, 4, 64, 64), False),
    "unet3d": Network(_UNet3d, (2, 4, 128, 128, 128), True),
}
# Mid-sized convolutional models of timm that have never been timed or traced here. Those that a
# seed draws leave the list before another draw. Others that may not be drawn are
# coatnet_nano_rw_224, convformer_s18, convmixer_768_32, convnextv2_tiny, cs3darknet_m,
# cspdarknet53, cspresnet50, davit_tiny, densenet121, dla34, dm_nfnet_f0, dpn68, eca_halonext26ts,
# ecaresnet26t, edgenext_small, efficientformerv2_s0, efficientnet_b0_g16_evos,
# efficientnet_cc_b0_4e, efficientnet_el, efficientvit_b1, ese_vovnet39b, fasternet_t1, fastvit_t8,
# focalnet_tiny_srf, gcresnet33ts, gernet_m, ghostnet_100, ghostnetv2_100, hgnet_tiny, hgnetv2_b0,
# inception_next_tiny, inception_v3, lambda_resnet26t, lcnet_100, levit_conv_128s, mambaout_femto,
# maxvit_nano_rw_256, mixnet_m, mobilenetv3_large_100, mobilenetv4_conv_medium, mobileone_s1,
# mobilevit_s, mobilevitv2_050, nf_resnet26, nfnet_l0, poolformer_s12, pvt_v2_b0, rdnet_tiny,
# regnetv_040, regnetz_b16, repghostnet_100, repvit_m1, res2net50_26w_4s, res2next50, resnest26d,
# resnet18, resnetblur50, resnetrs50, resnetv2_50, resnetv2_50d_evos, resnetv2_50d_gn,
# resnext50_32x4d, rexnet_100, sebotnet33ts_256, seresnet50, seresnext26d_32x4d,
# seresnextaa101d_32x8d, skresnet18, starnet_s2, tf_efficientnetv2_b0, tf_mobilenetv3_small_100,
# tiny_vit_5m_224, tinynet_a, tresnet_m, vgg16_bn, vovnet39a and xception41.
_TIMM_MODELS = [
    "efficientnet_b0",
    "hrnet_w18_small",
    "legacy_xception",
    "mnasnet_100",
    "regnetx_016",
    "regnety_016",
    "repvgg_a2",
    "selecsls42b",
]


def drawn(count: int, seed: int) -> list[str]:
    return [f"timm/{name}" for name in random.Random(seed).sample(_TIMM_MODELS, count)]


def network(name: str) -> Network:
    if name.startswith("timm/"):
        return Network(_timm(name.removeprefix("timm/")), _IMAGES, True)
    if name not in SUITE:
        raise SystemExit(
            f"the model is {name!r}; it must be timm/NAME or one of {', '.join(SUITE)}"
        )
    return SUITE[name]
