"""Exports a network of the wide benchmark, with seeded weights: `export_wide.py NAME OUT.onnx`.

Its inputs go into an .npz file beside it. It runs in the environment that models.py sets up.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from torch import nn
from torchvision import models

Inputs = dict[str, Any]
Export = tuple[Any, Inputs]


class Graph(nn.Module):  # type: ignore[misc]
    """Some layers, and a function that calls them."""

    def __init__(self, function: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.layers, self.function = nn.ModuleList(layers), function

    def forward(self, *inputs: Any) -> Any:
        return self.function(*inputs)


def residual(*layers: Any) -> Graph:
    branch = nn.Sequential(*layers)
    return Graph(lambda x: x + branch(x), branch)


def on(network: Any, *shape: int) -> Export:
    """Gives the normalizations statistics that keep the activations from dying out."""
    for layer in network.train().modules():
        if isinstance(layer, nn.modules.batchnorm._BatchNorm):
            layer.momentum = 1.0
            layer.weight.data.clamp_(min=0.2)  # Some begin at zero, which no trained one is.
        elif isinstance(layer, nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    with torch.no_grad():
        network(torch.randn(2, *shape))
    return network, {"x": torch.randn(1, *shape)}


def picture(network: Any, side: int = 224) -> Export:
    return on(network, 3, side, side)


def segmenter(build: Any, side: int) -> Export:
    network = build(weights_backbone=None)
    return picture(Graph(lambda x: network(x)["out"], network), side)


def detector(build: Any, side: int) -> Export:
    network = build(weights_backbone=None, num_classes=21)
    for layer in network.modules():  # A fresh head's outputs hardly depend on its inputs.
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")

    def scores(x: Any) -> Any:
        return tuple(network.head([*network.backbone(x).values()]).values())

    return picture(Graph(scores, network), side)


def from_config(name: str, head: str = "Model", **settings: Any) -> Any:
    config = getattr(transformers, f"{name}Config")(**settings)
    return getattr(transformers, f"{name}{head}")(config)


def first_output(network: Any, *shape: int) -> Export:
    return Graph(lambda x: network(x)[0], network), {"x": torch.randn(1, *shape)}


def text(network: Any, *lengths: int) -> Export:
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    graph = Graph(lambda ids, mask: network(input_ids=ids, attention_mask=mask)[0], network)
    return graph, {"input_ids": torch.randint(5, 8000, mask.shape) * mask, "attention_mask": mask}


def small(name: str, head: str = "Model", **settings: Any) -> Any:
    sizes = {"hidden_size": 384, "num_attention_heads": 12, "intermediate_size": 1536}
    return from_config(
        name, head, **sizes | {"num_hidden_layers": 6, "vocab_size": 8000} | settings
    )


def super_resolution() -> Export:
    def conv(inputs: int = 64, outputs: int = 64) -> Any:
        return nn.Conv2d(inputs, outputs, 3, padding=1)

    body = residual(*(residual(conv(), nn.ReLU(), conv()) for _ in range(8)), conv())
    layers = conv(3), body, conv(64, 256), nn.PixelShuffle(2), conv(64, 3)
    return picture(nn.Sequential(*layers), 96)


def fast_super_resolution() -> Export:
    layers = [nn.Conv2d(1, 56, 5, padding=2), nn.PReLU(56), nn.Conv2d(56, 12, 1), nn.PReLU(12)]
    for _ in range(4):
        layers += [nn.Conv2d(12, 12, 3, padding=1), nn.PReLU(12)]
    layers += [nn.Conv2d(12, 56, 1), nn.PReLU(56), nn.ConvTranspose2d(56, 1, 9, 3, 4, 2)]
    return on(nn.Sequential(*layers), 1, 160, 160)


def diffusion_decoder() -> Export:
    def stage(inputs: int, outputs: int) -> Any:
        return nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)

    attention = nn.MultiheadAttention(512, 1, batch_first=True)

    def attend(x: Any) -> Any:
        rows = x.flatten(2).transpose(1, 2)
        return attention(rows, rows, rows, need_weights=False)[0].transpose(1, 2).reshape(x.shape)

    layers = [nn.Conv2d(4, 512, 3, padding=1)]
    layers.append(residual(nn.GroupNorm(32, 512), Graph(attend, attention)))
    for width in (512, 256, 128):
        layers += [residual(*stage(width, width), *stage(width, width))]
        layers += [nn.Upsample(scale_factor=2), nn.Conv2d(width, width // 2, 3, padding=1)]
    return on(nn.Sequential(*layers, *stage(64, 3)), 4, 24, 24)


def style_transfer() -> Export:
    def stage(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> Any:
        convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, padding_mode="reflect")
        return nn.Sequential(convolution, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    down = stage(3, 32, 9), stage(32, 64, 3, 2), stage(64, 128, 3, 2)
    body = (residual(stage(128, 128), stage(128, 128)[:2]) for _ in range(5))
    twice = nn.Upsample(scale_factor=2)
    up = twice, stage(128, 64), twice, stage(64, 32), stage(32, 3, 9)[0]
    return picture(nn.Sequential(*down, *body, *up))


def medical_u_net() -> Export:
    def stage(inputs: int, outputs: int, stride: int = 1) -> Any:
        convolution = nn.Conv3d(inputs, outputs, 3, stride, 1)
        return nn.Sequential(convolution, nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU())

    def level(width: int) -> Graph:
        inner = [level(2 * width)] if width < 64 else []
        down = stage(width, 2 * width, 2), stage(2 * width, 2 * width)
        below = nn.Sequential(*down, *inner, nn.ConvTranspose3d(2 * width, width, 2, 2))
        merge = stage(2 * width, width)
        return Graph(lambda x: merge(torch.cat([x, below(x)], 1)), below, merge)

    return on(nn.Sequential(stage(1, 16), level(16), nn.Conv3d(16, 3, 1)), 1, 48, 48, 48)


def recommender(rows: int = 256) -> Export:
    def layers(*widths: int) -> Any:
        pairs = zip(widths, widths[1:], strict=False)
        return nn.Sequential(*(nn.Sequential(nn.Linear(*pair), nn.ReLU()) for pair in pairs))

    tables = [nn.Embedding(5000, 32) for _ in range(26)]
    bottom, top, last = layers(13, 512, 256, 32), layers(383, 512, 256), nn.Linear(256, 1)
    left, right = torch.tril_indices(27, 27, -1)

    def score(dense: Any, ids: Any) -> Any:
        vectors = [bottom(dense), *(table(ids[:, at]) for at, table in enumerate(tables))]
        stacked = torch.stack(vectors, 1)
        products = (stacked @ stacked.transpose(1, 2))[:, left, right]
        return last(top(torch.cat([vectors[0], products], 1))).sigmoid()

    inputs = {"dense": torch.randn(rows, 13), "ids": torch.randint(5000, (rows, 26))}
    return Graph(score, bottom, top, last, *tables), inputs


def vocoder() -> Export:
    config = transformers.SpeechT5HifiGanConfig(
        upsample_initial_channel=256, initializer_range=0.03
    )
    return transformers.SpeechT5HifiGan(config), {"x": torch.randn(1, 60, 80)}


def pairs(name: str) -> Export:
    return text(small(name, "ForSequenceClassification"), *np.linspace(32, 192, 16).astype(int))


NETWORKS: dict[str, Callable[[], Export]] = {
    "resnext-50": lambda: picture(models.resnext50_32x4d()),
    "regnet-y-800mf": lambda: picture(models.regnet_y_800mf()),
    "shufflenet-v2": lambda: picture(models.shufflenet_v2_x1_0()),
    "densenet-121": lambda: picture(models.densenet121()),
    "inception-v3": lambda: picture(models.inception_v3(aux_logits=False, init_weights=False), 299),
    "vgg-16": lambda: picture(models.vgg16_bn().features),
    "squeezenet": lambda: picture(models.squeezenet1_1()),
    "mobilenet-v3": lambda: picture(models.mobilenet_v3_large()),
    "efficientnet-v2-s": lambda: picture(models.efficientnet_v2_s()),
    "convnext-tiny": lambda: picture(models.convnext_tiny(layer_scale=0.1)),
    "swin-tiny": lambda: picture(timm.create_model("swin_tiny_patch4_window7_224")),
    "mobilevit-s": lambda: picture(timm.create_model("mobilevit_s"), 256),
    "beit-small": lambda: picture(
        timm.create_model("beit_base_patch16_224", embed_dim=384, num_heads=6)
    ),
    "csp-darknet": lambda: picture(timm.create_model("cs3darknet_m"), 320),
    "fcos": lambda: detector(models.detection.fcos_resnet50_fpn, 256),
    "deeplab-resnet-50": lambda: segmenter(models.segmentation.deeplabv3_resnet50, 160),
    "deeplab-mobilenet": lambda: segmenter(models.segmentation.deeplabv3_mobilenet_v3_large, 320),
    "segformer-b0": lambda: first_output(
        from_config("Segformer", "ForSemanticSegmentation"), 3, 384, 384
    ),
    "edsr": super_resolution,
    "fsrcnn": fast_super_resolution,
    "diffusion-decoder": diffusion_decoder,
    "r3d-18": lambda: on(models.video.r3d_18(), 3, 8, 112, 112),
    "r2plus1d-18": lambda: on(models.video.r2plus1d_18(), 3, 8, 112, 112),
    "medical-u-net": medical_u_net,
    "wav2vec2": lambda: first_output(from_config("Wav2Vec2", "ForCTC", num_hidden_layers=4), 48000),
    "hifi-gan": vocoder,
    "dlrm": recommender,
    "t5-encoder": lambda: text(from_config("T5", "EncoderModel", vocab_size=8000), 512),
    "modernbert": lambda: text(small("ModernBert", num_attention_heads=6, pad_token_id=0), 1024),
    "deberta": lambda: text(
        small("DebertaV2", relative_attention=True, pos_att_type=["p2c", "c2p"]), 256
    ),
    "cross-encoder": lambda: pairs("Bert"),
    "googlenet": lambda: picture(models.googlenet(aux_logits=False, init_weights=False)),
    "res2net-50": lambda: picture(timm.create_model("res2net50_26w_4s")),
    "ghostnet": lambda: picture(timm.create_model("ghostnet_100")),
    "hrnet-small": lambda: picture(timm.create_model("hrnet_w18_small")),
    "poolformer-s12": lambda: picture(timm.create_model("poolformer_s12")),
    "levit-128": lambda: picture(timm.create_model("levit_128")),
    "lr-aspp": lambda: segmenter(models.segmentation.lraspp_mobilenet_v3_large, 512),
    "style-transfer": style_transfer,
    "s3d": lambda: on(models.video.s3d().features, 3, 16, 112, 112),
    "mpnet-reranker": lambda: pairs("MPNet"),
    "mnasnet": lambda: picture(models.mnasnet1_0()),
    "dla-34": lambda: picture(timm.create_model("dla34")),
    "vovnet-39": lambda: picture(timm.create_model("ese_vovnet39b")),
    "xception": lambda: picture(timm.create_model("legacy_xception"), 299),
    "resnest-26": lambda: picture(timm.create_model("resnest26d")),
    "mc3-18": lambda: on(models.video.mc3_18(), 3, 8, 112, 112),
    "pvt-v2-b1": lambda: picture(timm.create_model("pvt_v2_b1")),
    "mixer-s": lambda: picture(timm.create_model("mixer_s16_224")),
    "hubert": lambda: first_output(from_config("Hubert", "ForCTC", num_hidden_layers=3), 32000),
    "electra-reranker": lambda: pairs("Electra"),
}
# The others go through PyTorch's older exporter.
DYNAMO = {"convnext-tiny", "modernbert", "poolformer-s12", "lr-aspp"}


def export(name: str, path: Path) -> None:
    torch.manual_seed(0)
    network, inputs = NETWORKS[name]()
    np.savez(path.with_suffix(".npz"), **inputs)
    free = {key: {0: "batch", 1: "length"} for key in inputs if "input_ids" in inputs}
    settings = (
        {"external_data": False} if name in DYNAMO else {"opset_version": 17, "dynamic_axes": free}
    )
    torch.onnx.export(
        network.eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        dynamo=name in DYNAMO,
        **settings,
    )


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
