"""Copy a sample's photographs for its readers: upright, without metadata, and with the place of the disc."""

import io
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw

from pipeline.core.arrays import Pixels
from pipeline.core.problems import Notice, counted, some_of
from pipeline.core.progress import Progress
from pipeline.core.threads import in_threads
from pipeline.imaging.dicom import read_tags
from pipeline.imaging.reading import PictureError, read_photograph
from pipeline.imaging.windows import Window, lit_window, shrink
from pipeline.store.grading_pictures import GradingPicture, write_picture
from pipeline.store.samples import DrawnPhotograph, GradingSample

AT_ONCE = 8
LONGEST_SIDE = 3072
JPEG_QUALITY = 95
VIEW_IN_RADII = 2.2  # the enlarged view's half-side: the rim, and the nerve fibre layer beside it
VIEW_IN_CROPS = 1.4  # the same, in sides of a classifier's crop
VIEW_IN_FIELDS = 0.5  # where no disc was found
LARGEST_VIEW = 0.85  # of the shorter side, for a photograph that is a crop already


def write_grading_pictures(sample: GradingSample, photographs: Sequence[DrawnPhotograph], progress: Progress) -> None:
    unreadable: list[str] = []
    burned_in: list[str] = []

    def read(photograph: DrawnPhotograph) -> tuple[Pixels, Window | None]:
        file = sample.file_of(photograph)
        assert file is not None
        try:
            original = read_photograph(file)
        except PictureError:
            unreadable.append(photograph.image)
            return _placeholder(), Window.whole(_placeholder().shape)
        if (tags := read_tags(file)) and tags.burned_in:
            burned_in.append(photograph.image)
        pixels = shrink(original, LONGEST_SIDE)
        if photograph.disc_window is None:
            return pixels, None
        crop, scale = Window(*photograph.disc_window), len(pixels) / len(original)
        x, y = crop.centre
        return pixels, Window.around(x * scale, y * scale, crop.side / 2 * VIEW_IN_CROPS * scale)

    with progress.task("Preparing photographs", len(photographs)) as tick:
        for start in range(0, len(photographs), AT_ONCE):
            batch = photographs[start : start + AT_ONCE]
            pictures = list(in_threads(read, batch))
            # Checked again after the reading, which covers a change since the command began.
            sample.model_copy(update={"photographs": batch}).require_unchanged()
            found = iter(_disc_views([pixels for pixels, view in pictures if view is None]))
            jpegs = in_threads(_jpeg, [pixels for pixels, _ in pictures])
            for photograph, jpeg, (pixels, view) in zip(batch, jpegs, pictures, strict=True):
                view = view or next(found)
                side = min(view.side, LARGEST_VIEW * min(pixels.shape[:2]))
                write_picture(sample.folder, str(photograph.digest), GradingPicture(jpeg, (*view.centre, side)))
                tick()
    if unreadable:
        message = f"{counted(len(unreadable), 'photograph')} cannot be opened. Readers are asked to say nongradable."
        progress.warn([Notice(message, some_of(sorted(unreadable)))])
    if burned_in:
        message = (
            f"The DICOM tags of {counted(len(burned_in), 'photograph')} say that text in the picture identifies the "
            "patient. Readers will see that text, so keep the links and the sample's folder within the clinic."
        )
        progress.warn([Notice(message, some_of(sorted(burned_in)))])


def _disc_views(pictures: Sequence[Pixels]) -> list[Window]:
    if not pictures:
        return []
    from pipeline.learning.compute import choose_compute  # Only a run without crops waits for torch.
    from pipeline.learning.finder import built_in_finder
    from pipeline.learning.models import Runtime

    finder = built_in_finder(Runtime(choose_compute("cpu")))
    views = []
    for pixels, outline in zip(pictures, finder.outline([(pixels, False) for pixels in pictures], False), strict=True):
        disc, field = outline and outline.circle(), lit_window(pixels)
        views.append(
            disc.window(VIEW_IN_RADII) if disc else Window.around(*field.centre, field.side / 2 * VIEW_IN_FIELDS)
        )
    return views


def _jpeg(pixels: Pixels) -> bytes:
    """A JPEG with colour at full resolution, since the cup's edge is often a change of colour."""
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    return content.getvalue()


@cache
def _placeholder() -> Pixels:
    picture = Image.new("RGB", (800, 800))
    text = "This photograph cannot be opened.\nGrade it as nongradable."
    ImageDraw.Draw(picture).text((400, 400), text, anchor="mm", align="center", font_size=36)
    return np.asarray(picture)
