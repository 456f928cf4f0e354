"""The pixels of a DICOM photograph as 8-bit RGB or grey, however they are compressed."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from pipeline.core.arrays import Pixels
from pipeline.imaging.depth import to_eight_bits

if TYPE_CHECKING:
    from pydicom import Dataset

_YCBCR = ("YBR_FULL", "YBR_FULL_422")
_RGB_FROM_YCBCR = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)  # ITU-T T.871


def read_pixels(path: Path) -> Pixels:
    import pydicom
    from pydicom import uid

    dataset = pydicom.dcmread(path, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    values, bits = _decoded(dataset), int(dataset.BitsStored)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        values, bits = pydicom.pixels.apply_color_lut(values, dataset), dataset.RedPaletteColorLookupTableDescriptor[2]
    pixels = to_eight_bits(values) if bits >= 16 else (values.clip(0) >> max(0, bits - 8)).astype(np.uint8)
    return 255 - pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels


def _decoded(dataset: "Dataset") -> NDArray[Any]:
    """At the stored depth, with any colour as RGB.

    pydicom decodes only what is no kind of JPEG: its plugin for the lossless kinds is under the GPL, and it converts
    the colours of a JPEG with an Adobe marker twice.
    """
    import imagecodecs
    from pydicom import encaps, uid

    syntax, bits = dataset.file_meta.TransferSyntaxUID, int(dataset.BitsStored)
    if syntax not in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes):
        return dataset.pixel_array
    frame = encaps.get_frame(dataset.PixelData, 0, number_of_frames=1)
    ycbcr = dataset.PhotometricInterpretation in _YCBCR
    if syntax in uid.JPEG2000TransferSyntaxes:
        values, ycbcr = imagecodecs.jpeg2k_decode(frame), ycbcr and not _has_colour_transform(frame)
    elif syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame)
    elif syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1) or bits > 8:
        if b"\xff\xd9" not in frame[-64:]:
            raise ValueError("its JPEG data are cut short")  # libjpeg would fill in the rest without a word.
        space = "RGB" if dataset.SamplesPerPixel == 3 else None  # The same space on both sides converts nothing.
        values = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space)
    else:
        return _lossy_jpeg(frame, ycbcr)
    return _rgb_of_ycbcr(values, bits) if ycbcr else values


def _lossy_jpeg(frame: bytes, header_says_ycbcr: bool) -> Pixels:
    """The JPEG's own markers win over the header, which archives often leave wrong when they compress a file."""
    jpeg = JpegImageFile(io.BytesIO(frame))
    named_rgb = bytes(layer[0] for layer in jpeg.layer).upper() == b"RGB"
    # Only YCbCr is ever subsampled.
    marked = "jfif" in jpeg.info or "adobe_transform" in jpeg.info or named_rgb or get_sampling(jpeg) > 0
    if not marked and not header_says_ycbcr:
        jpeg.draft("YCbCr", jpeg.size)  # The samples as they are stored, which are RGB.
    return np.asarray(jpeg)


def _has_colour_transform(codestream: bytes) -> bool:
    """Whether JPEG 2000's own transform was used, which the decoder undoes. The flag is in the COD marker segment."""
    start = codestream.find(b"\xff\x52", codestream.find(b"\xff\x4f\xff\x51"))
    return start >= 0 and codestream[start + 8] == 1


def _rgb_of_ycbcr(values: NDArray[Any], bits: int) -> NDArray[Any]:
    centred = values - np.array([0, 2 ** (bits - 1), 2 ** (bits - 1)], np.float32)
    return np.rint(centred @ _RGB_FROM_YCBCR.T).clip(0, 2**bits - 1).astype(values.dtype)
