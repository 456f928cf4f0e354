"""The networks. All take RGB from 0 to 1, and ResNet's weights keep torchvision's names."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models import mobilenet_v3_large
from torchvision.models.resnet import Bottleneck, ResNet
from torchvision.models.segmentation.deeplabv3 import DeepLabHead
from torchvision.ops import Conv2dNormActivation

from pipeline.config.settings import ClassifierRecipe, Recipe, SegmenterRecipe
from pipeline.learning.atrous import skip_padding

State = dict[str, Tensor]

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_SPREAD = (0.229, 0.224, 0.225)
_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True)
class Look:
    """A backbone's features and, where they are weighted means over cells, each cell's value and its weight."""

    features: Tensor  # by picture, and then flattened by layer, mean and channel
    cells: Tensor | None = None  # by picture, layer, channel, row and column
    shares: Tensor | None = None  # by mean, row and column
    patches: bool = False  # whether the cells tile the picture, as a transformer's do

    def by_mean(self, values: Tensor) -> Tensor:
        """A value for each feature along the last axis, which becomes three: layer, mean and channel."""
        assert self.cells is not None and self.shares is not None
        return values.unflatten(-1, (self.cells.shape[1], len(self.shares), self.cells.shape[2]))


class Colours(nn.Module):
    """From pictures to what a backbone expects."""

    def __init__(self, recipe: Recipe, mean: tuple[float, ...], spread: tuple[float, ...]) -> None:
        super().__init__()
        self.grey, self.standardise = recipe.grey, recipe.standardise
        constants = torch.tensor([_LUMA, mean, spread], device="cpu")  # also in a network that is built without weights
        self.constants = nn.Buffer(constants[..., None, None], persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        luma, mean, spread = self.constants
        if self.grey:
            pictures = (pictures * luma).sum(dim=1, keepdim=True).expand_as(pictures)
        if self.standardise:
            spread, mean = torch.std_mean(pictures, dim=(2, 3), keepdim=True)
            spread = spread + 0.01
        return ((pictures - mean) / spread).contiguous(memory_format=torch.channels_last)


class ResNetBody(ResNet):
    """ResNet-50 up to its last convolutional block."""

    width = 2048

    def __init__(self, recipe: Recipe, output_stride: int = 32) -> None:
        dilate = [False, output_stride <= 8, output_stride <= 16]
        super().__init__(Bottleneck, [3, 4, 6, 3], replace_stride_with_dilation=dilate)
        del self.fc
        self.colours = Colours(recipe, _IMAGENET_MEAN, _IMAGENET_SPREAD)

    def forward(self, pictures: Tensor) -> Tensor:
        stem = self.maxpool(self.relu(self.bn1(self.conv1(self.colours(pictures)))))
        return self.layer4(self.layer3(self.layer2(self.layer1(stem))))

    def look(self, pictures: Tensor) -> Look:
        cells = self(pictures).float()
        return Look(cells.mean(dim=(2, 3)), cells[:, None], torch.ones_like(cells[0, :1]) / cells[0, 0].numel())


class TimmBody(nn.Module):
    """Any timm network up to its pooled features, given as a map of one cell.

    A vision transformer gives those of four layers, each as its class token, its mean, and the mean of its middle,
    where the disc is. From one camera to another, these carried over better than the last class token alone.
    """

    def __init__(self, recipe: Recipe, network: Any) -> None:
        super().__init__()
        config: dict[str, tuple[float, ...]] = network.pretrained_cfg
        self.colours, self.network = Colours(recipe, config["mean"], config["std"]), network
        self.width: int = network.head_hidden_size
        self.layers: list[int] = []
        if type(network).__name__ == "VisionTransformer" and network.has_class_token:
            self.layers = sorted({len(network.blocks) * sixths // 6 - 1 for sixths in (3, 4, 5, 6)})
            self.width = 3 * len(self.layers) * network.embed_dim

    def class_tokens(self) -> Tensor:
        """Which features are class tokens; all features in a network that has none."""
        return torch.arange(self.width) // (self.network.embed_dim if self.layers else self.width) % 3 == 0

    def forward(self, pictures: Tensor) -> Tensor:
        return self.look(pictures).features[..., None, None]

    def look(self, pictures: Tensor) -> Look:
        if not self.layers:
            return Look(self.network(self.colours(pictures)).float())
        layers = self.network.forward_intermediates(
            self.colours(pictures), self.layers, return_prefix_tokens=True, norm=True, intermediates_only=True
        )
        cells, tokens = (torch.stack(parts, dim=1).float() for parts in zip(*layers, strict=True))
        side = cells.shape[-1]
        shares = cells.new_zeros(3, side, side)  # The class token, the first, has no place in the picture.
        shares[1] = shares[2, side // 4 : side - side // 4, side // 4 : side - side // 4] = 1
        shares[1:] /= shares[1:].sum(dim=(1, 2), keepdim=True)
        means = [(cells * weights).sum(dim=(3, 4)) for weights in shares[1:]]  # Autocast would round a product.
        return Look(torch.stack([tokens[:, :, 0], *means], dim=2).flatten(1), cells, shares, patches=True)


class MobileNetBody(nn.Module):
    """MobileNetV3-Large (Howard et al., ICCV 2019) down to stride 16. It gives its maps at strides 4, 8 and 16."""

    widths = (24, 40, 112)

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.colours = Colours(recipe, _IMAGENET_MEAN, _IMAGENET_SPREAD)
        layers = mobilenet_v3_large(norm_layer=nn.BatchNorm2d).features
        self.stages = nn.ModuleList([layers[:4], layers[4:7], layers[7:13]])

    def forward(self, pictures: Tensor) -> list[Tensor]:
        maps = [self.colours(pictures)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


class LightDecoder(nn.Module):
    """From the coarsest map up, each is enlarged and added to the next, as in a feature pyramid."""

    def __init__(self, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        level_widths, coarser = (24, 40, 64), (40, 64)
        self.lateral = nn.ModuleList(nn.Conv2d(*channels, 1) for channels in zip(widths, level_widths, strict=True))
        self.narrow = nn.ModuleList(nn.Conv2d(*channels, 1) for channels in zip(coarser, level_widths, strict=False))
        self.mix = nn.ModuleList(Conv2dNormActivation(width, width) for width in level_widths)
        self.last = nn.Conv2d(level_widths[0], outputs, 1)

    def forward(self, maps: list[Tensor]) -> Tensor:
        cells = self.mix[-1](self.lateral[-1](maps[-1]))
        for level in reversed(range(len(self.narrow))):
            enlarged = nn.functional.interpolate(self.narrow[level](cells), maps[level].shape[2:], mode="bilinear")
            cells = self.mix[level](self.lateral[level](maps[level]) + enlarged)
        return self.last(cells)


class Segmenter(nn.Module):
    """DeepLabv3-ResNet50, or the disc finder's small network.

    Its outputs are the logits that a pixel lies on the disc and, with two, on the cup.
    """

    def __init__(self, recipe: SegmenterRecipe) -> None:
        super().__init__()
        self.recipe, outputs = recipe, 2 if recipe.cups else 1
        self.backbone: ResNetBody | MobileNetBody
        self.classifier: nn.Module
        if recipe.network == "finder":
            self.backbone, self.classifier = MobileNetBody(recipe), LightDecoder(MobileNetBody.widths, outputs)
            return
        self.backbone = ResNetBody(recipe, recipe.output_stride)
        self.classifier = DeepLabHead(self.backbone.width, outputs, recipe.atrous_rates)
        skip_padding(self.classifier, recipe.size // recipe.output_stride)
        for layer in self.classifier.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = recipe.dropout

    def forward(self, pictures: Tensor) -> Tensor:
        coarse = self.classifier(self.backbone(pictures)).float()
        return nn.functional.interpolate(coarse, pictures.shape[2:], mode="bilinear")


class Classifier(nn.Module):
    """A backbone, a mean over its cells, and two outputs: normal, then glaucoma."""

    def __init__(self, recipe: ClassifierRecipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.backbone: ResNetBody | TimmBody = (
            TimmBody(recipe, timm_network(recipe.backbone, recipe.size)) if recipe.backbone else ResNetBody(recipe)
        )
        self.head = nn.Linear(self.backbone.width, 2)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.backbone(pictures).mean(dim=(2, 3)))


def network_for(recipe: Recipe) -> Segmenter | Classifier:
    if isinstance(recipe, SegmenterRecipe):
        return Segmenter(recipe)
    assert isinstance(recipe, ClassifierRecipe)
    return Classifier(recipe)


def timm_network(architecture: str, size: int, state: State | None = None) -> nn.Module:
    """timm fits a transformer's position embeddings in `state` to `size`."""
    import timm  # Its import takes seconds, which a study without another backbone is spared.

    config = timm.get_pretrained_cfg(architecture)
    options = {"img_size": size} if config is not None and config.fixed_input_size else {}
    if state is None:
        return timm.create_model(architecture, num_classes=0, **options)
    overlay = {"state_dict": state}
    return timm.create_model(architecture, True, pretrained_cfg_overlay=overlay, num_classes=0, **options)
