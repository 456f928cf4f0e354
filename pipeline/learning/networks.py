"""The two networks. Both take RGB from 0 to 1 and keep torchvision's names for their weights."""

import torch
from torch import Tensor, nn
from torchvision.models.resnet import Bottleneck, ResNet
from torchvision.models.segmentation.deeplabv3 import DeepLabHead

from pipeline.settings import SegmenterRecipe

State = dict[str, Tensor]

FEATURES = 2048
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_SPREAD = (0.229, 0.224, 0.225)


class Backbone(ResNet):
    """ResNet-50 up to its last convolutional block."""

    def __init__(self, standardise: bool, output_stride: int = 32) -> None:
        dilate = [False, output_stride <= 8, output_stride <= 16]
        super().__init__(Bottleneck, [3, 4, 6, 3], replace_stride_with_dilation=dilate)
        del self.fc
        self.standardise = standardise

    def forward(self, pictures: Tensor) -> Tensor:
        stem = self.maxpool(self.relu(self.bn1(self.conv1(self._normalised(pictures)))))
        return self.layer4(self.layer3(self.layer2(self.layer1(stem))))

    def _normalised(self, pictures: Tensor) -> Tensor:
        if self.standardise:
            spread, mean = torch.std_mean(pictures, dim=(2, 3), keepdim=True)
            return (pictures - mean) / (spread + 0.01)
        mean, spread = pictures.new_tensor([_IMAGENET_MEAN, _IMAGENET_SPREAD])[..., None, None]
        return (pictures - mean) / spread


class Segmenter(nn.Module):
    """DeepLabv3-ResNet50 with one output: the logit that a pixel lies on the disc."""

    def __init__(self, recipe: SegmenterRecipe) -> None:
        super().__init__()
        self.size = recipe.size
        self.backbone = Backbone(recipe.standardise, recipe.output_stride)
        self.classifier = DeepLabHead(FEATURES, 1, recipe.atrous_rates)
        for layer in self.classifier.modules():
            if isinstance(layer, nn.Dropout):
                layer.p = recipe.dropout

    def forward(self, pictures: Tensor) -> Tensor:
        coarse = self.classifier(self.backbone(pictures)).float()
        return nn.functional.interpolate(coarse, pictures.shape[2:], mode="bilinear")[:, 0]


class Classifier(nn.Module):
    """ResNet-50 with two outputs: normal, then glaucoma."""

    def __init__(self, standardise: bool) -> None:
        super().__init__()
        self.backbone = Backbone(standardise)
        self.head = nn.Linear(FEATURES, 2)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.head(self.backbone(pictures).mean(dim=(2, 3)))
