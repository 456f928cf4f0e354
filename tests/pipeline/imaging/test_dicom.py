"""DICOM as cameras and archives write it: its kinds of picture, its tags and its compression."""

import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import Dataset, uid

from pipeline.imaging.dicom import read_tags
from pipeline.imaging.reading import PictureError, read_photograph
from tests.drawing import dicom, speckles

PIXELS = speckles("dicom")
ORANGE = np.full((48, 64, 3), (200, 90, 30), np.uint8)
CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OT"}


def coded(value):
    item = Dataset()
    item.CodeValue = value
    return [item]


def image_type(value):
    return {"ImageType": ["ORIGINAL", "PRIMARY", "", value]}


@pytest.mark.parametrize(
    ("tags", "kind"),
    [
        (image_type("COLOR"), None),
        ({"SOPClassUID": uid.VLPhotographicImageStorage, "Modality": "XC"}, None),
        (CAPTURE | {"ConversionType": "WSD", "SeriesDescription": "12 OCT 2023"}, None),
        ({"SOPClassUID": uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage}, None),
        ({"SOPClassUID": "1.2.3.4"}, None),
        ({"SeriesDescription": "3D OCT Disc", "ManufacturerModelName": "CR-2 AF"}, None),
        (image_type("COLOR") | {"SeriesDescription": "FA", "ContrastBolusAgentSequence": coded("350086004")}, None),
        ({"AcquisitionDeviceTypeCodeSequence": coded("A-2B201"), "AnatomicRegionSequence": coded("T-AA610")}, None),
        ({"SOPClassUID": uid.OphthalmicTomographyImageStorage}, "oct"),
        (CAPTURE | {"Modality": "OPT"}, "oct"),
        (CAPTURE | {"SeriesDescription": "OCT RNFL"}, "oct"),
        (image_type("FA"), "angiogram"),
        (image_type("ICG"), "angiogram"),
        ({"ContrastBolusAgentSequence": coded("C-B02CC")}, "angiogram"),
        (image_type("REDFREE"), "red-free"),
        (image_type("GREEN"), "red-free"),
        (image_type("FAF"), "autofluorescence"),
        ({"SeriesDescription": "Fundus Autofluorescence"}, "autofluorescence"),
        (image_type("INFRARED"), "grey"),
        (image_type("COLOR") | {"AcquisitionDeviceTypeCodeSequence": coded("409903006")}, "external"),
        ({"AnatomicRegionSequence": coded("T-AA200")}, "external"),
        ({"SeriesDescription": "Anterior segment"}, "external"),
        (CAPTURE | {"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, "report"),
        (CAPTURE | {"ConversionType": "SD"}, "report"),
        ({"SOPClassUID": uid.EncapsulatedPDFStorage}, "report"),
        ({"SOPClassUID": uid.OphthalmicThicknessMapStorage}, "other"),
        ({"SOPClassUID": uid.UltrasoundImageStorage}, "other"),
        ({"NumberOfFrames": 30}, "other"),
    ],
)
def test_the_kind_of_picture(tmp_path, tags, kind):
    assert read_tags(dicom(tmp_path / "a", PIXELS, **tags)).kind == kind


@pytest.mark.parametrize(
    ("tags", "visit"),
    [
        ({"StudyDate": "20240131", "ContentDate": "20250101"}, "2024-01-31"),
        ({"StudyDate": "19000101", "AcquisitionDateTime": "20240131093000.5+0100"}, "2024-01-31"),
        ({"StudyDate": ""}, None),
    ],
)
def test_the_visit_is_the_day_of_the_examination(tmp_path, tags, visit):
    assert read_tags(dicom(tmp_path / "a", PIXELS, **tags)).visit == visit


def test_tags_are_read_again_from_a_changed_file(tmp_path):
    assert read_tags(dicom(tmp_path / "a", PIXELS, Laterality="L")).eye == "left"
    assert read_tags(dicom(tmp_path / "a", PIXELS, ImageLaterality="B", BurnedInAnnotation="NO")).eye is None


def compressed(path, frame, syntax, photometric, pixels=PIXELS, bits=8):
    dataset = pydicom.dcmread(dicom(path, pixels, bits=bits))
    dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation = syntax, photometric
    dataset.PixelData = pydicom.encaps.encapsulate([frame], fragments_per_frame=2)
    dataset["PixelData"].VR = "OB"
    dataset.save_as(path)
    return path


def jpeg(marker, **options):
    content = io.BytesIO()
    Image.fromarray(ORANGE).save(content, "JPEG", quality=95, **options)
    data = content.getvalue()
    body = data[4 + int.from_bytes(data[4:6]) :]  # after Pillow's own JFIF or Adobe segment
    adobe = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00" + bytes([not options.get("keep_rgb")])
    return data if marker == "JFIF" else data[:2] + (adobe if marker == "Adobe" else b"") + body


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("header", ["RGB", "YBR_FULL_422"])
@pytest.mark.parametrize(
    "frame",
    [
        jpeg("JFIF", subsampling=0),
        jpeg("Adobe", subsampling=0),
        jpeg("Adobe", subsampling=1),
        jpeg("Adobe", keep_rgb=True),
        jpeg(None, subsampling=1),
        jpeg(None, keep_rgb=True),
    ],
    ids=["JFIF", "Adobe", "Adobe 4:2:2", "Adobe RGB", "bare 4:2:2", "bare RGB"],
)
def test_a_jpeg_keeps_its_colours_whatever_the_header_says(tmp_path, header, frame):
    file = compressed(tmp_path / "a", frame, uid.JPEGBaseline8Bit, header)
    assert np.abs(read_photograph(file) - ORANGE.astype(int)).max() <= 3


def lossless_jpeg(values, **options):
    return imagecodecs.jpeg8_encode(values, lossless=True, colorspace="RGB", outcolorspace="RGB", **options)


def jpeg_2000(values, **options):
    return imagecodecs.jpeg2k_encode(values, codecformat="J2K", reversible=True, **options)


@pytest.mark.parametrize("bits", [8, 12])
@pytest.mark.parametrize(
    ("syntax", "header", "encode"),
    [
        (uid.JPEGLosslessSV1, "RGB", lambda values, bits: lossless_jpeg(values, bitspersample=bits)),
        (uid.JPEGLossless, "RGB", lambda values, bits: lossless_jpeg(values, bitspersample=bits, predictor=6)),
        (uid.JPEGLSLossless, "RGB", lambda values, bits: imagecodecs.jpegls_encode(values)),
        (uid.JPEG2000Lossless, "YBR_RCT", lambda values, bits: jpeg_2000(values, bitspersample=bits, mct=True)),
        (uid.JPEG2000Lossless, "YBR_FULL", lambda values, bits: jpeg_2000(values, bitspersample=bits, mct=True)),
        (uid.JPEG2000Lossless, "RGB", lambda values, bits: jpeg_2000(values, bitspersample=bits, mct=False)),
    ],
)
def test_lossless_compression_gives_every_pixel_back(tmp_path, syntax, header, encode, bits):
    values = PIXELS if bits == 8 else PIXELS.astype(np.uint16) * 16
    file = compressed(tmp_path / "a", encode(values, bits), syntax, header, values, bits)
    assert np.array_equal(read_photograph(file), PIXELS)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [(uid.JPEGLosslessSV1, lossless_jpeg), (uid.JPEG2000Lossless, lambda values: jpeg_2000(values, mct=False))],
)
def test_lossless_luminance_and_chrominance_become_rgb(tmp_path, syntax, encode):
    frame = encode(np.asarray(Image.fromarray(PIXELS).convert("YCbCr")))
    assert (
        np.abs(read_photograph(compressed(tmp_path / "a", frame, syntax, "YBR_FULL")) - PIXELS.astype(int)).max() <= 3
    )


@pytest.mark.parametrize(
    ("syntax", "frame"),
    [(uid.JPEGLosslessSV1, lossless_jpeg(PIXELS)), (uid.JPEG2000Lossless, jpeg_2000(PIXELS))],
    ids=["lossless JPEG", "JPEG 2000"],
)
def test_half_a_compressed_picture_is_refused(tmp_path, syntax, frame):
    with pytest.raises(PictureError, match="without pixels that can be decoded"):
        read_photograph(compressed(tmp_path / "a", frame[: len(frame) // 2], syntax, "RGB"))
