"""The published recipe in plain PyTorch, as a competent researcher would write it. It shares no code with fundusgap."""

from collections.abc import Iterator
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import models, tv_tensors
from torchvision.transforms import v2

WORKERS = 2
NORMALISE = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


class Files(Dataset):
    """Pictures that are resized already, each with a label or with the file of its mask."""

    def __init__(self, files: list[Path], targets: list, shift_px: int | None) -> None:
        self.files, self.targets, self.shift_px = files, targets, shift_px

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor | int]:
        picture, target = v2.functional.to_image(Image.open(self.files[index])), self.targets[index]
        if isinstance(target, Path):
            target = tv_tensors.Mask(Image.open(target))
        if self.shift_px is not None:
            turn = v2.RandomChoice([v2.RandomRotation((angle, angle)) for angle in (0, 90, 180, 270)])
            shift = v2.RandomCrop(picture.shape[1:], padding=self.shift_px)
            picture, target = v2.Compose([v2.RandomHorizontalFlip(), turn, shift])(picture, target)
        return NORMALISE(picture / 255), target / 255 if isinstance(target, Tensor) else target


def loader(files: Files, batch: int, device: torch.device, shuffle: bool, workers: int = WORKERS) -> DataLoader:
    on_gpu = device.type == "cuda"
    workers = 4 * workers if on_gpu else workers
    return DataLoader(files, batch, shuffle, num_workers=workers, pin_memory=on_gpu, persistent_workers=workers > 0)


def classifier() -> nn.Module:
    return models.resnet50(num_classes=2)


def segmenter() -> nn.Module:
    return models.segmentation.deeplabv3_resnet50(weights=None, weights_backbone=None, num_classes=1)


def training_steps(network: nn.Module, batches: DataLoader, device: torch.device, rate: float) -> Iterator[Tensor]:
    """Each step's loss."""
    optimiser = torch.optim.Adam(network.train().parameters(), rate, weight_decay=1e-4)
    while True:
        for pictures, targets in batches:
            output, targets = network(pictures.to(device, non_blocking=True)), targets.to(device, non_blocking=True)
            if isinstance(output, dict):
                loss = nn.functional.binary_cross_entropy_with_logits(output["out"], targets)
            else:
                loss = nn.functional.cross_entropy(output, targets)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            yield loss.detach()


@torch.no_grad()
def scores(network: nn.Module, batches: DataLoader, device: torch.device) -> Tensor:
    network.eval()
    return torch.cat(
        [network(pictures.to(device, non_blocking=True)).softmax(dim=1)[:, 1] for pictures, _ in batches]
    ).cpu()


def grad_cams(network: nn.Module, batches: DataLoader, device: torch.device) -> Tensor:
    seen, maps = {}, []
    hooks = (
        network.layer4.register_forward_hook(lambda _, __, output: seen.update(activations=output.detach())),
        network.layer4.register_full_backward_hook(lambda _, __, gradients: seen.update(gradients=gradients[0])),
    )
    network.eval()
    for pictures, _ in batches:
        network.zero_grad()
        network(pictures.to(device, non_blocking=True)).max(dim=1).values.sum().backward()
        maps.append((seen["gradients"].mean(dim=(2, 3), keepdim=True) * seen["activations"]).sum(dim=1).relu())
    for hook in hooks:
        hook.remove()
    return torch.cat(maps).cpu()
