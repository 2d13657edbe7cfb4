"""The architectures of the wide suite, with the sizes at which people train and serve them.

Each is built from its library's own definition, with no weights, by bench/conv_collect.py.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torchvision
import transformers

import conv_written as written

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Architecture:
    name: str
    build: Callable[[], Any]  # Returns what to call with one tensor.
    training: Shape | None
    serving: Shape


def _images(name: str, side: int = 224, batch: int = 128, serving: int = 1) -> Architecture:
    shapes = (batch, 3, side, side), (serving, 3, side, side)
    return Architecture(name, lambda: timm.create_model(name).eval(), *shapes)


def _torchvision(
    name: str, training: Shape | None, serving: Shape, run: Any = None, **options: Any
) -> Architecture:
    def build() -> Any:
        model = torchvision.models.get_model(name, weights=None, **options).eval()
        return (lambda x: run(model, x)) if run else model

    return Architecture(name, build, training, serving)


def _transformers(
    name: str,
    model_class: str,
    training: Shape | None,
    serving: Shape,
    run: Any = None,
    **options: Any,
) -> Architecture:
    def build() -> Any:
        kind = getattr(transformers, model_class)
        model = kind(kind.config_class(**options)).eval()
        return (lambda x: run(model, x)) if run else model

    return Architecture(name, build, training, serving)


def _detector(name: str, training: Shape, serving: Shape) -> Architecture:
    """Up to the dense heads. What follows depends on values, so the mask head gets 100 boxes."""

    def run(model: Any, x: Any) -> None:
        features = list(model.backbone(x).values())
        (model.rpn.head if hasattr(model, "rpn") else model.head)(features)
        heads = getattr(model, "roi_heads", None)
        for part in ("mask", "keypoint"):
            if getattr(heads, f"{part}_head", None):
                boxes = torch.empty(100 * len(x), 256, 14, 14)
                getattr(heads, f"{part}_predictor")(getattr(heads, f"{part}_head")(boxes))

    return _torchvision(name, training, serving, run, weights_backbone=None)


def _segmenter(name: str) -> Architecture:
    return _torchvision(name, (8, 3, 520, 520), (1, 3, 720, 1280), weights_backbone=None)


def _video(name: str, frames: int, side: int, batch: int) -> Architecture:
    return _torchvision(name, (batch, 3, frames, side, side), (1, 3, frames, side, side))


def _written(name: str, run: Any, training: Shape | None, serving: Shape) -> Architecture:
    return Architecture(name, lambda: run, training, serving)


def _waveform(name: str, model_class: str, **options: Any) -> Architecture:
    return _transformers(name, model_class, (8, 160_000), (1, 240_000), **options)


def _hybrid_encoder(model: Any, x: Any) -> Any:
    """RT-DETR up to its decoder, whose queries depend on values."""
    levels = model.backbone(x, torch.ones_like(x[:, 0]))
    pairs = zip(model.encoder_input_proj, levels, strict=True)
    return model.encoder([project(level) for project, (level, _) in pairs])


def _without_recurrence(model: Any, x: Any) -> Any:
    """EnCodec's convolutions, with their causal padding, which it computes from values."""
    for layer in [*model.encoder.layers, *model.decoder.layers]:
        for part in getattr(layer, "block", [layer]):
            if conv := getattr(part, "conv", None):
                reach = conv.dilation[0] * (conv.kernel_size[0] - 1) + 1 - conv.stride[0]
                x = (
                    conv(x)[..., :-reach]
                    if conv.transposed
                    else conv(torch.nn.functional.pad(x, (reach, 0)))
                )
    return x


# By field. Kernels and cost models may be fitted to these.
FITTING: dict[str, list[Architecture]] = {
    "dense classifiers": [
        _images("vgg16", batch=32),
        _images("inception_v3", 299, 64),
        _images("inception_resnet_v2", 299, 64, 8),
        _images("densenet121", batch=64, serving=8),
        _images("resnet18", batch=256),
        _images("resnet50d", 288, 64, 16),
        _images("wide_resnet50_2", batch=64, serving=4),
        _images("res2net50_26w_4s", batch=64),
        _images("hrnet_w18", batch=64, serving=4),
        _images("cspdarknet53", 256, 64),
        _images("repvgg_a2", serving=32),
        _images("dla34", serving=2),
        _images("ese_vovnet39b", batch=64),
        _images("hgnetv2_b2", serving=8),
        _images("inception_v4", 299, 48, 2),
        _images("selecsls60", batch=96),
        _images("resnetv2_101", batch=48, serving=8),
        _images("rdnet_tiny", batch=64, serving=4),
        _images("gernet_l", 256, 96, 16),
        _torchvision("googlenet", (128, 3, 224, 224), (1, 3, 224, 224), init_weights=False),
        _torchvision("squeezenet1_1", (256, 3, 227, 227), (8, 3, 227, 227)),
        _images("densenet161", batch=48, serving=2),
        _images("tresnet_m", batch=96, serving=4),
        _images("hgnet_tiny", batch=96),
        _images("cs3darknet_m", 256, 96, 8),
        _images("resnetrs101", 192, 96, 16),
        _images("hrnet_w32", 256, 32),
        _torchvision("alexnet", (256, 3, 224, 224), (4, 3, 224, 224)),
    ],
    "grouped classifiers": [
        _images("resnext101_32x8d", batch=32, serving=4),
        _images("seresnext50_32x4d", batch=64),
        _images("regnety_032", batch=64, serving=8),
        _images("regnetx_008"),
        _images("regnetz_c16", 256, 64),
        _images("resnest50d", batch=64, serving=2),
        _images("nfnet_l0", batch=64, serving=16),
        _images("dpn68", batch=64),
        _images("skresnext50_32x4d", batch=96, serving=4),
        _images("senet154", batch=32),
        _images("cspresnext50", 256, 64, 8),
        _images("eca_botnext26ts_256", 256, 96, 2),
        _images("regnetv_040", batch=96, serving=4),
        _images("dla60x", batch=96),
        _images("gcresnext26ts", 256, 128, 8),
        _images("nf_regnet_b1", 256, 96, 2),
    ],
    "mobile classifiers": [
        _images("mobilenetv3_large_100", batch=256),
        _images("mobilenetv4_conv_medium", 256, serving=8),
        _images("efficientnet_b0", serving=16),
        _images("efficientnet_b4", 380, 32),
        _images("efficientnetv2_s", 300, 64, 4),
        _images("mixnet_m"),
        _images("ghostnet_100", batch=256, serving=32),
        _images("rexnet_150", batch=64),
        _images("xception41", 299, 32, 2),
        _images("mobilevit_s", 256, 64),
        _images("repvit_m1_1", serving=8),
        _torchvision("shufflenet_v2_x1_0", (256, 3, 224, 224), (1, 3, 224, 224)),
        _images("mnasnet_100", batch=192, serving=4),
        _images("lcnet_100", batch=256),
        _images("repghostnet_130", batch=128, serving=16),
        _images("fasternet_t2", batch=128, serving=8),
        _images("starnet_s3", batch=128),
        _images("pnasnet5large", 331, 16, 2),
        _images("mobilenetv2_140", batch=96, serving=4),
        _images("mobileone_s1", batch=128),
        _images("tinynet_b", 188, 192, 16),
        _images("fbnetv3_b", 256, 96, 8),
        _images("shvit_s3", batch=256),
        _images("nasnetalarge", 331, 12, 2),
    ],
    "large filters and hybrids": [
        _images("convnext_base", batch=64, serving=8),
        _images("convnextv2_nano", 288, 64),
        _images("convmixer_1024_20_ks9_p14", batch=64, serving=4),
        _images("inception_next_tiny", batch=64),
        _images("focalnet_tiny_lrf", batch=64, serving=8),
        _images("edgenext_small", 256),
        _images("fastvit_t12", 256, 64, 4),
        _images("maxvit_tiny_tf_224", batch=32),
        _images("vit_base_patch16_224", serving=8),
        _images("pvt_v2_b2", batch=64),
        _images("coat_lite_small", batch=64, serving=2),
        _images("efficientvit_b2", batch=64, serving=16),
        _images("mambaout_tiny", batch=96, serving=2),
        _images("caformer_s18", batch=64, serving=8),
        _images("efficientformerv2_s2", serving=4),
        _images("nextvit_small", batch=64),
        _images("davit_tiny", batch=96, serving=16),
        _images("xcit_small_12_p16_224", batch=64),
        _images("convformer_m36", batch=48, serving=2),
        _images("tiny_vit_21m_224", batch=96, serving=8),
        _images("gcvit_tiny", batch=96, serving=4),
        _images("mobilevitv2_150", 256, 64),
        _images("coatnet_0_rw_224", batch=64, serving=16),
        _images("swiftformer_l1", batch=128),
    ],
    "detection": [
        _detector("maskrcnn_resnet50_fpn", (2, 3, 800, 1216), (1, 3, 800, 1088)),
        _detector("keypointrcnn_resnet50_fpn", (2, 3, 768, 1152), (1, 3, 800, 1344)),
        _detector("retinanet_resnet50_fpn", (4, 3, 800, 1024), (1, 3, 800, 1184)),
        _detector("fcos_resnet50_fpn", (4, 3, 704, 1056), (1, 3, 736, 1280)),
        _detector("ssd300_vgg16", (32, 3, 300, 300), (1, 3, 300, 300)),
        _detector("ssdlite320_mobilenet_v3_large", (64, 3, 320, 320), (1, 3, 320, 320)),
        _detector("fasterrcnn_mobilenet_v3_large_fpn", (4, 3, 800, 1120), (1, 3, 608, 1088)),
        _transformers(
            "rt_detr",
            "RTDetrModel",
            (8, 3, 640, 640),
            (1, 3, 640, 640),
            _hybrid_encoder,
        ),
        _written("yolov8m", written.yolov8m, (16, 3, 640, 640), (1, 3, 384, 640)),
        _detector("fasterrcnn_resnet50_fpn_v2", (4, 3, 640, 960), (1, 3, 768, 1024)),
        _written("efficientdet_d1", written.efficientdet_d1, (8, 3, 640, 640), (1, 3, 640, 640)),
        _written("pointpillars", written.pointpillars, (6, 64, 496, 432), (1, 64, 496, 432)),
    ],
    "dense prediction": [
        _segmenter("deeplabv3_resnet50"),
        _segmenter("lraspp_mobilenet_v3_large"),
        _transformers(
            "segformer", "SegformerForSemanticSegmentation", (16, 3, 512, 512), (1, 3, 1024, 1024)
        ),
        _transformers("glpn", "GLPNForDepthEstimation", (8, 3, 448, 576), (1, 3, 480, 640)),
        _transformers(
            "depth_anything",
            "DepthAnythingForDepthEstimation",
            (8, 3, 518, 518),
            (1, 3, 518, 686),
        ),
        _torchvision(
            "raft_large",
            (6, 3, 368, 496),
            (1, 3, 440, 1024),
            lambda model, x: model(x, x, num_flow_updates=1),
        ),
        _transformers(
            "upernet", "UperNetForSemanticSegmentation", (4, 3, 512, 512), (1, 3, 512, 672)
        ),
        _transformers("dpt", "DPTForDepthEstimation", (4, 3, 384, 384), (1, 3, 384, 384)),
        _transformers(
            "superpoint",
            "SuperPointForKeypointDetection",
            (32, 1, 240, 320),
            (1, 1, 480, 640),
            lambda model, x: model.encoder(x),
        ),
        _transformers(
            "mobilevit_deeplab",
            "MobileViTForSemanticSegmentation",
            (16, 3, 512, 512),
            (1, 3, 512, 512),
        ),
        _transformers(
            "vitmatte",
            "VitMatteForImageMatting",
            (10, 4, 512, 512),
            (1, 4, 768, 1024),
            backbone_config=transformers.VitDetConfig(
                num_channels=4, hidden_size=384, num_attention_heads=6, out_features=["stage12"]
            ),
            convstream_hidden_sizes=[48, 96, 192],
            fusion_hidden_sizes=[256, 128, 64, 32],
        ),
        _torchvision(
            "raft_small",
            (8, 3, 400, 720),
            (1, 3, 376, 1248),
            lambda model, x: model(x, x, num_flow_updates=1),
        ),
    ],
    "video": [
        _video("r3d_18", 16, 112, 16),
        _video("r2plus1d_18", 16, 112, 8),
        _video("s3d", 16, 224, 8),
        _video("mvit_v2_s", 16, 224, 4),
        _video("mc3_18", 16, 112, 12),
        _written("x3d_m", written.x3d_m, (8, 3, 16, 224, 224), (1, 3, 16, 256, 256)),
        _written("c3d", written.c3d, (20, 3, 16, 112, 112), (2, 3, 16, 112, 112)),
        _written("slowfast_r50", written.slowfast, (8, 3, 32, 224, 224), (1, 3, 32, 256, 256)),
    ],
    "medical": [
        _written(
            "nnunet_3d",
            written.unet(3, 1, [32, 64, 128, 256, 320], 14),
            (2, 1, 64, 96, 96),
            (1, 1, 96, 128, 128),
        ),
        _written(
            "nnunet_2d",
            written.unet(2, 4, [32, 64, 128, 256, 512, 512], 4),
            (32, 4, 192, 160),
            (1, 4, 512, 512),
        ),
        _written("mednext_k5", written.mednext(5, 1, 16), (2, 1, 64, 64, 64), (1, 1, 96, 96, 96)),
        _written(
            "unet_3d_brats",
            written.unet(3, 4, [16, 32, 64, 128, 256], 3),
            (2, 4, 96, 96, 96),
            (1, 4, 128, 160, 128),
        ),
        _written("vnet", written.vnet, (2, 1, 64, 128, 128), (1, 1, 80, 112, 112)),
        _written("segresnet", written.segresnet, (1, 4, 80, 96, 64), (1, 4, 96, 112, 96)),
        _written("swin_unetr", written.swin_unetr, (2, 1, 96, 96, 96), (1, 1, 128, 128, 128)),
        _written("attention_unet", written.attention_unet, (12, 1, 256, 256), (1, 1, 576, 576)),
    ],
    "speech": [
        _waveform("wav2vec2", "Wav2Vec2Model"),
        _waveform("data2vec", "Data2VecAudioModel"),
        _waveform("sew", "SEWModel"),
        _waveform(
            "wav2vec2_conformer",
            "Wav2Vec2ConformerModel",
            hidden_size=1024,
            num_attention_heads=16,
            conv_dim=(512,) * 7,
            num_hidden_layers=1,
        ),
        _transformers(
            "whisper",
            "WhisperModel",
            (16, 128, 3000),
            (1, 128, 3000),
            lambda model, x: model.encoder(x),
            d_model=1280,
            num_mel_bins=128,
            encoder_attention_heads=20,
            decoder_attention_heads=20,
        ),
        _transformers(
            "parakeet", "ParakeetEncoder", (16, 1500, 80), (1, 3000, 80), num_hidden_layers=1
        ),
        _written("quartznet", written.quartznet, (32, 64, 1500), (1, 64, 1101)),
        _written("ecapa_tdnn", written.ecapa_tdnn, (32, 80, 301), (1, 80, 826)),
        _transformers(
            "wav2vec2_bert", "Wav2Vec2BertModel", (8, 749, 160), (1, 1250, 160), num_hidden_layers=1
        ),
        _transformers(
            "moonshine",
            "MoonshineModel",
            (16, 128_000),
            (1, 96_000),
            lambda model, x: model.encoder(x),
        ),
        _written("conv_tasnet", written.conv_tasnet, (8, 1, 32_000), (1, 1, 80_000)),
        _written("demucs", written.demucs, (4, 2, 262_144), (1, 2, 441_344)),
    ],
    "vocoders and codecs": [
        _transformers("speecht5", "SpeechT5HifiGan", (16, 32, 80), (1, 600, 80)),
        _transformers(
            "vits", "VitsModel", (32, 192, 32), (1, 192, 860), lambda model, x: model.decoder(x)
        ),
        _transformers("univnet", "UnivNetModel", (32, 32, 100), (1, 940, 100)),
        _transformers(
            "dac",
            "DacModel",
            (8, 1, 16_384),
            (1, 1, 163_840),
            lambda model, x: model.decoder(model.encoder(x)),
        ),
        _written("melgan", written.melgan, (16, 80, 32), (1, 80, 703)),
        _transformers(
            "encodec", "EncodecModel", (16, 1, 24_000), (1, 1, 240_000), _without_recurrence
        ),
        _written("parallel_wavegan", written.parallel_wavegan, (8, 1, 25_600), (1, 1, 120_000)),
        _written("vocos", written.vocos, (16, 100, 64), (1, 100, 938)),
    ],
    "diffusion": [
        _written(
            "sd15_unet",
            written.diffusion_unet([320, 640, 1280, 1280]),
            (8, 4, 64, 64),
            (2, 4, 64, 96),
        ),
        _written(
            "sdxl_unet",
            written.diffusion_unet([320, 640, 1280]),
            (2, 4, 128, 128),
            (2, 4, 104, 152),
        ),
        _written("sd_vae_decoder", written.latent_decoder(4), (4, 4, 32, 32), (1, 4, 64, 96)),
        _written("flux_vae_decoder", written.latent_decoder(16), (2, 16, 48, 48), (1, 16, 80, 80)),
        _written(
            "adm_unet",
            written.diffusion_unet([192, 384, 576, 768], 3),
            (16, 3, 64, 64),
            (4, 3, 64, 64),
        ),
        _written("wan_vae_decoder", written.video_decoder, (1, 16, 2, 24, 24), (1, 16, 1, 30, 52)),
        _written(
            "ddpm_unet",
            written.diffusion_unet([128, 256, 256, 256], 3),
            (128, 3, 32, 32),
            (16, 3, 32, 32),
        ),
        _written("taesd_decoder", written.tiny_decoder, (8, 4, 32, 32), (1, 4, 96, 96)),
    ],
    "super-resolution": [
        _transformers(
            "swin2sr",
            "Swin2SRForImageSuperResolution",
            (8, 3, 64, 64),
            (1, 3, 256, 320),
            depths=[1],
            num_heads=[6],
        ),
        _written("esrgan", written.esrgan, (16, 3, 48, 48), (1, 3, 180, 320)),
        _written(
            "edsr",
            written.chain((256, 3, 1), (256, 3, 1), (1024, 3, 2), (3, 3, 1)),
            (16, 3, 48, 48),
            (1, 3, 270, 480),
        ),
        _written(
            "srresnet",
            written.chain((64, 9, 1), (64, 3, 1), (256, 3, 2), (256, 3, 2), (3, 9, 1)),
            (16, 3, 24, 24),
            (1, 3, 180, 320),
        ),
        _written("fsrcnn", written.fsrcnn, (128, 1, 32, 32), (1, 1, 360, 640)),
        _written("imdn", written.imdn, (16, 3, 64, 64), (1, 3, 270, 480)),
        _written("nafnet", written.nafnet, (8, 3, 256, 256), (1, 3, 720, 1280)),
        _written(
            "espcn",
            written.chain((64, 5, 1), (32, 3, 1), (9, 3, 3)),
            (64, 1, 17, 17),
            (1, 1, 360, 640),
        ),
    ],
}

# Nothing is fitted to these. One whose times have been studied moves above, and is replaced.
HELD_OUT: dict[str, list[Architecture]] = {
    "dense classifiers": [
        _images("densenet169", batch=96, serving=4),
        _images("darknet53", 256, 48, 2),
        _images("res2net50_14w_8s", batch=96, serving=8),
        _images("vovnet57a", batch=48, serving=4),
        _images("ecaresnet50t", 256, 96),
        _images("hgnetv2_b4", batch=96, serving=2),
        _images("resnet34", batch=192, serving=16),
    ],
    "grouped classifiers": [
        _images("regnety_080", batch=48, serving=2),
        _images("res2next50", batch=96, serving=4),
        _images("dpn92", batch=48, serving=8),
        _images("eca_nfnet_l1", 256, 48),
    ],
    "mobile classifiers": [
        _images("mobilenetv3_small_100", batch=384, serving=8),
        _images("efficientnet_lite2", 260, 64, 2),
        _images("ghostnetv2_130", batch=192, serving=4),
        _images("hardcorenas_d", batch=160, serving=16),
        _images("spnasnet_100", batch=160, serving=2),
        _images("mobilenetv4_conv_large", 320, 48, 4),
    ],
    "large filters and hybrids": [
        _images("convnext_pico", batch=192, serving=4),
        _images("levit_conv_256", batch=192, serving=8),
        _images("efficientformer_l3", batch=96, serving=2),
        _images("visformer_small", batch=96, serving=16),
        _images("twins_svt_small", batch=96, serving=4),
        _images("fastvit_sa24", 256, 48, 2),
    ],
    "detection": [
        _detector("retinanet_resnet50_fpn_v2", (2, 3, 832, 1280), (1, 3, 672, 1120)),
        _written("yolox_s", written.yolox_s, (32, 3, 640, 640), (1, 3, 416, 416)),
        _written("centernet", written.centernet, (32, 3, 512, 512), (1, 3, 384, 1280)),
    ],
    "dense prediction": [
        _torchvision("fcn_resnet101", (4, 3, 480, 480), (1, 3, 512, 1024), weights_backbone=None),
        _torchvision(
            "deeplabv3_mobilenet_v3_large",
            (16, 3, 512, 512),
            (1, 3, 1024, 2048),
            weights_backbone=None,
        ),
        _written("pix2pix", written.pix2pix, (16, 3, 256, 256), (1, 3, 512, 512)),
    ],
    "video": [
        _written(
            "i3d_r50", written.inflated_resnet(False), (8, 3, 8, 224, 224), (1, 3, 8, 256, 320)
        ),
        _written(
            "ir_csn_50", written.inflated_resnet(True), (4, 3, 32, 224, 224), (1, 3, 32, 256, 256)
        ),
    ],
    "medical": [
        _written("highresnet", written.highresnet, (2, 1, 80, 80, 80), (1, 1, 96, 96, 96)),
        _written("unet_plus_plus", written.nested_unet, (16, 3, 96, 96), (1, 3, 512, 512)),
    ],
    "speech": [
        _written("jasper", written.jasper, (16, 64, 1600), (1, 64, 1201)),
        _written("citrinet", written.citrinet, (32, 80, 1600), (1, 80, 1001)),
        _written("panns_cnn14", written.cnn14, (32, 1, 1001, 64), (1, 1, 701, 64)),
    ],
    "vocoders and codecs": [
        _written("bigvgan_base", written.bigvgan, (32, 100, 32), (1, 100, 750)),
        _written("diffwave", written.diffwave, (16, 1, 15_872), (1, 1, 110_336)),
    ],
    "diffusion": [
        _written(
            "ldm_unet",
            written.diffusion_unet([224, 448, 672, 896], 3),
            (24, 3, 64, 64),
            (2, 3, 64, 64),
        ),
        _written("dc_ae_decoder", written.compressing_decoder, (4, 32, 8, 8), (1, 32, 16, 16)),
    ],
    "super-resolution": [
        _written("rdn", written.rdn, (16, 3, 32, 32), (1, 3, 240, 426)),
        _written("carn_m", written.carn_m, (64, 3, 64, 64), (1, 3, 360, 640)),
    ],
}
