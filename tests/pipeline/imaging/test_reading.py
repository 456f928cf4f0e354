import struct
import zlib

import cv2
import numpy as np
import pydicom
import pytest
from PIL import ExifTags, Image

from pipeline.imaging.dicom import Tags, read_tags
from pipeline.imaging.reading import PictureError, read_mask, read_photograph
from tests.drawing import circle, dicom, save, speckles

PIXELS = speckles("eye")
GREY = PIXELS[..., 0]
DISC, CUP = circle(), circle(radius=5)


def turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.fixture
def photograph(tmp_path):
    return save(tmp_path / "eye.png", PIXELS)


@pytest.mark.parametrize(
    ("name", "kind"), [("a.tif", "TIFF"), ("a.BMP", "BMP"), ("really a png.JPG", "PNG"), ("眼底 é.png", "PNG")]
)
def test_the_content_decides_not_the_name(tmp_path, name, kind):
    assert np.array_equal(read_photograph(save(tmp_path / name, PIXELS, format=kind)), PIXELS)


@pytest.mark.parametrize("factor", [1, 16, 257])
def test_sixteen_bit_grey_reads_as_its_eight_bits(tmp_path, factor):
    file = save(tmp_path / "a.png", GREY.astype(np.uint16) * factor)
    assert np.array_equal(read_photograph(file), np.dstack([GREY] * 3))


@pytest.mark.parametrize("kind", ["png", "tif"])
@pytest.mark.parametrize("factor", [1, 4, 16, 64, 257])
def test_sixteen_bit_colour_reads_as_its_eight_bits(tmp_path, kind, factor):
    cv2.imwrite(tmp_path / f"a.{kind}", PIXELS[..., ::-1].astype(np.uint16) * factor)
    assert np.array_equal(read_photograph(tmp_path / f"a.{kind}"), PIXELS)


@pytest.mark.parametrize("top", [1, 255])
def test_floating_point_grey_reads_as_its_eight_bits(tmp_path, top):
    file = save(tmp_path / "a.tif", (GREY / (255 / top)).astype(np.float32))
    assert np.array_equal(read_photograph(file), np.dstack([GREY] * 3))


@pytest.mark.parametrize("factor", [np.uint8(1), np.uint16(257)])
def test_what_is_transparent_is_black(tmp_path, factor):
    cv2.imwrite(tmp_path / "a.png", np.dstack([PIXELS[..., ::-1], DISC.astype(np.uint8) * 255]) * factor)
    assert np.array_equal(read_photograph(tmp_path / "a.png"), PIXELS * DISC[..., None])


@pytest.mark.parametrize("kind", ["png", "tif"])
@pytest.mark.parametrize("drawn_on", ["stored", "upright", "stored with the tag"])
def test_a_mask_follows_its_photograph_through_exif_rotation(tmp_path, drawn_on, kind):
    photograph = save(tmp_path / f"a.{kind}", np.rot90(PIXELS), exif=turned(6))
    options = {"exif": turned(6)} if "tag" in drawn_on else {}
    mask = save(tmp_path / "m.png", DISC if drawn_on == "upright" else np.rot90(DISC).copy(), **options)
    assert np.array_equal(read_photograph(photograph), PIXELS)
    assert np.array_equal(read_mask(mask, photograph), DISC)


def test_a_mask_that_could_lie_either_way_up_is_refused(tmp_path):
    with pytest.raises(PictureError, match="EXIF rotation"):
        read_mask(save(tmp_path / "m.png", DISC), save(tmp_path / "a.png", PIXELS, exif=turned(3)))


def red_palette():
    picture = Image.fromarray(DISC.astype(np.uint8))
    picture.putpalette([0, 0, 0, 128, 0, 0])
    return picture


@pytest.mark.parametrize(
    "coded",
    [
        DISC,
        DISC.astype(np.uint8),
        DISC.astype(np.uint8) * 255,
        DISC.astype(np.uint16) * 65535,
        DISC.astype(np.uint8) + CUP,
        (DISC + 999 * CUP).astype(np.uint16),
        (255 - 127 * DISC - 128 * CUP).astype(np.uint8),
        np.dstack([DISC * 255, DISC * 0, DISC * 0]).astype(np.uint8),
        np.dstack([DISC * 0] * 3 + [DISC * 255]).astype(np.uint8),
        red_palette(),
    ],
    ids=["one bit", "0/1", "0/255", "16 bits", "0/1/2", "0/1/1000", "white", "red", "alpha alone", "palette"],
)
def test_every_coding_of_a_mask_reads_alike(tmp_path, photograph, coded):
    assert np.array_equal(read_mask(save(tmp_path / "m.png", coded), photograph), DISC)


@pytest.mark.parametrize("levels", [DISC * 255, 255 - 127 * DISC - 128 * CUP], ids=["black", "white"])
def test_jpeg_ringing_is_no_part_of_a_mask(tmp_path, photograph, levels):
    mask = read_mask(save(tmp_path / "m.jpg", levels.astype(np.uint8), quality=75), photograph)
    assert (mask != DISC).sum() <= 2


@pytest.mark.parametrize("edges", [np.s_[1:-1, 1:-1], np.s_[2:-2, 2:-2], np.s_[:-1, :-1], np.s_[:, 3:]])
@pytest.mark.parametrize(("background", "disc", "line"), [(0, 1, 255), (0, 255, 255), (255, 128, 0)])
def test_lines_along_a_masks_edges_are_no_part_of_it(tmp_path, photograph, edges, background, disc, line):
    levels = np.full(DISC.shape, line, np.uint8)
    levels[edges] = np.where(DISC, disc, background)[edges]
    assert np.array_equal(read_mask(save(tmp_path / "m.png", levels), photograph), DISC)


def test_a_disc_that_the_frame_cuts_off_is_kept_whole(tmp_path, photograph):
    at_edge = circle(x=62)
    assert np.array_equal(read_mask(save(tmp_path / "m.png", at_edge), photograph), at_edge)


def test_a_mask_keeps_its_own_resolution_but_not_another_shape(tmp_path, photograph):
    assert read_mask(save(tmp_path / "m.png", circle((96, 128))), photograph).shape == (96, 128)
    with pytest.raises(PictureError, match="another shape"):
        read_mask(save(tmp_path / "m.png", circle((64, 64))), photograph)


@pytest.mark.parametrize("kept", [0, 20, 2000])
def test_a_file_cut_short_is_refused(photograph, kept):
    photograph.write_bytes(photograph.read_bytes()[:kept])
    with pytest.raises(PictureError, match="damaged"):
        read_photograph(photograph)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header_alone(photograph, side):
    content = photograph.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    photograph.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(PictureError, match="more than 80,000,000 pixels"):
        read_photograph(photograph)


def test_dicom_gives_pixels_patient_eye_and_camera(tmp_path):
    tags = {"PatientID": "007", "ImageLaterality": "L", "Manufacturer": "Maker", "ManufacturerModelName": "M1"}
    file = dicom(tmp_path / "IM0001", PIXELS, **tags)
    assert np.array_equal(read_photograph(file), PIXELS)
    assert read_tags(file) == Tags("007", "left", "Maker M1")


def test_inverted_twelve_bit_dicom(tmp_path):
    file = dicom(tmp_path / "a.dcm", (255 - GREY).astype(np.uint16) * 16, "MONOCHROME1", 12)
    assert np.array_equal(read_photograph(file)[..., 1], GREY)


@pytest.mark.parametrize("form", ["implicit", "explicit", "with its file meta"])
def test_dicom_without_a_preamble(tmp_path, form):
    file = dicom(tmp_path / "IM1", PIXELS, PatientID="007")
    if form == "with its file meta":
        file.write_bytes(file.read_bytes()[132:])
    else:
        pydicom.Dataset(dict(pydicom.dcmread(file).items())).save_as(file, implicit_vr=form == "implicit")
    assert b"DICM" not in file.read_bytes()
    assert np.array_equal(read_photograph(file), PIXELS) and read_tags(file).patient == "007"


def test_dicom_that_claims_sixteen_bits_for_twelve(tmp_path):
    assert np.array_equal(read_photograph(dicom(tmp_path / "a.dcm", PIXELS.astype(np.uint16) * 16, bits=16)), PIXELS)


def test_a_dicom_volume_is_no_photograph(tmp_path):
    with pytest.raises(PictureError, match="several frames"):
        read_photograph(dicom(tmp_path / "a.dcm", np.stack([GREY] * 4), "MONOCHROME2"))
