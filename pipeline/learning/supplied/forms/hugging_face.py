"""An image classifier of Hugging Face's transformers."""

from pathlib import Path

import numpy as np
from PIL import Image

from pipeline.core.arrays import Floats, Pixels
from pipeline.core.problems import some_of
from pipeline.learning.supplied.forms.form import Keys, Source, Unusable
from pipeline.learning.supplied.forms.torch_network import TorchForm
from pipeline.learning.supplied.forms.unsupported import refuse_model_folder
from pipeline.learning.weights import state_digest


class HuggingFaceForm(TorchForm):
    key = "huggingface"
    ends_in_logits = True

    def __init__(self, source: Source) -> None:
        name, folder = source.given.huggingface or "", source.folder
        refuse_model_folder(folder / name)
        try:
            import transformers
        except ImportError:
            raise Unusable.without_package("a Hugging Face model", "transformers") from None
        transformers.logging.disable_progress_bar()
        place, safely = folder / name if (folder / name).is_dir() else name, {"trust_remote_code": False}
        try:
            self._processor = transformers.AutoImageProcessor.from_pretrained(place, **safely)
        except OSError:
            raise Unusable(
                f"no Hugging Face image classifier could be found as {name}",
                "Check its name, your connection, and that you are logged in if it is private. "
                "A folder needs config.json, preprocessor_config.json and the weights",
            ) from None
        # Processors rescale and normalise in ways of their own, so black and white are asked for what becomes of them.
        black, white = (self._processed(np.full((64, 64, 3), level, np.uint8)) for level in (0, 255))
        middle = len(black) // 2, black.shape[1] // 2
        self._std = 1 / (white[middle].astype(float) - black[middle])
        self._mean = -black[middle] * self._std
        config = transformers.AutoConfig.from_pretrained(place, **safely)
        if getattr(config, "model_args", None):  # timm saves it there, and transformers then passes it twice.
            config.model_args.pop("num_classes", None)
        network, loading = transformers.AutoModelForImageClassification.from_pretrained(
            place, config=config, weights_only=True, output_loading_info=True, **safely
        )
        missing = [key for key in loading["missing_keys"] if not key.endswith("num_batches_tracked")]
        if missing:  # It would fill them in at random.
            raise Unusable(f"it lacks {some_of(sorted(missing))}", "Name a finished image classifier")
        super().__init__(network.eval(), "logits", source.compute)
        self.kind, self.sha256 = f"Hugging Face's {Path(name).name}", state_digest(network.state_dict())

    def sizes(self, pixels: Pixels) -> Pixels:
        return (255 * (self._processed(pixels) * self._std + self._mean)).round().clip(0, 255).astype(np.uint8)

    def _processed(self, pixels: Pixels) -> Floats:
        return np.asarray(self._processor(images=Image.fromarray(pixels))["pixel_values"][0]).transpose(1, 2, 0)

    def usual(self) -> Keys:
        multi_label = self._network.config.problem_type == "multi_label_classification"
        mean, std = ([float(f"{value + 0:.6g}") for value in by_channel] for by_channel in (self._mean, self._std))
        return {"output": "multi-label logits" if multi_label else "logits", "mean": mean, "std": std}

    def classes(self) -> list[str]:
        return [name for _, name in sorted(self._network.config.id2label.items())]
