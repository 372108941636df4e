"""Which files are images: by their names, or else by their first bytes."""

import posixpath
import re

DICOM_SUFFIXES = (".dcm", ".dicom")
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
    *(".pgm", ".ppm", ".jp2", *DICOM_SUFFIXES),
)
SHARED_SUFFIXES = (".ima", ".img", ".dic", ".jpe")  # used by images and by other files
UNREAD_SUFFIXES = (
    *(".avif", ".heic", ".heif", ".jxl", ".dng", ".cr2", ".nef", ".raw", ".npy", ".mat"),
    *(".nii", ".nii.gz", ".nrrd", ".mha", ".mhd", ".svs", ".ndpi", ".czi", ".dcm.gz"),
)
# These files are never opened: notes, backups and unfinished downloads.
OTHER_SUFFIXES = (
    *(".txt", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".md", ".html", ".py", ".pyc"),
    *(".bak", ".old", ".orig", ".tmp", ".part", ".crdownload", "~", *UNREAD_SUFFIXES),
)
HEAD_BYTES = 512
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n", b"II*\0", b"MM\0*")
# The classes of DICOM files without a picture: directories, raw data, registrations, presentation
# states, waveforms, reports, documents, and the structures and plans of radiotherapy.
NO_PICTURE = re.compile(
    rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.(66(\.[1-3])?|(9|11|88|104)\.[\d.]+|481\.[3-9]))"
    rb"(?![\d.])"
)


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def starts_as_image(name: str, head: bytes) -> bool:
    """Whether a file without an image's extension is an image, judged by its first bytes."""
    if head[128:132] == b"DICM":
        return not NO_PICTURE.search(head)
    suffix = posixpath.splitext(name)[1].lower()
    return head.startswith(SIGNATURES) and (not suffix[1:].isalpha() or suffix in SHARED_SUFFIXES)


def is_dicom(name: str, data: bytes) -> bool:
    """A file may be both TIFF and DICOM. Then its name decides."""
    marked = data[128:132] == b"DICM" and not (is_image(name) and data.startswith(SIGNATURES))
    return marked or name.lower().endswith(DICOM_SUFFIXES)


def without_suffix(name: str) -> str:
    known = name.lower().endswith(IMAGE_SUFFIXES + SHARED_SUFFIXES)
    return name.rpartition(".")[0] if known else name
