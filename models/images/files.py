"""Finding the image files in a folder or an archive, and decoding them to one size."""

import io
import lzma
import os
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from evolve.errors import InputError

SUFFIXES = {
    ".bmp",
    ".gif",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
}
# Every worker holds all images in memory, and so does reading an archive.
MAX_BYTES = 8e9
DEFAULT_SIDE = 64
Shape = tuple[int, int, int]


class File(NamedTuple):
    """`name` is relative to the folder or the archive, and `content` is a path or bytes."""

    name: PurePosixPath
    content: Path | bytes


def _is_hidden(name: PurePosixPath) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in name.parts)


def _is_image(name: PurePosixPath) -> bool:
    return name.suffix.lower() in SUFFIXES and not _is_hidden(name)


def _in_archive(path: Path) -> Iterator[tuple[str, int, Any]]:
    """Each file's name, its size and a way to read it. Nothing is unpacked to the disk."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, archive.open(entry)
    else:
        with tarfile.open(path) as tar:
            yield from (
                (entry.name, entry.size, tar.extractfile(entry)) for entry in tar if entry.isfile()
            )


def _everything(path: Path) -> Iterator[File]:
    if path.is_dir():
        for folder, _, names in os.walk(path, followlinks=True):
            inside = PurePosixPath(Path(folder).relative_to(path).as_posix())
            yield from (File(inside / name, Path(folder, name)) for name in names)
    elif path.suffix.lower() in SUFFIXES:
        yield File(PurePosixPath(path.name), path)
    else:
        total = 0
        for spelled, size, file in _in_archive(path):
            name = PurePosixPath(spelled.replace("\\", "/"))
            if (total := total + size * _is_image(name)) > MAX_BYTES:
                raise InputError(f"{path} holds over {MAX_BYTES / 1e9:g} GB of images. Unpack it.")
            yield File(name, file.read() if _is_image(name) else b"")


def find(path: Path, notes: list[str]) -> list[File]:
    """In the order of their names."""
    try:
        files = sorted(
            (file for file in _everything(path) if not _is_hidden(file.name)),
            key=lambda file: file.name.parts,
        )
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        lzma.LZMAError,
        zlib.error,
        EOFError,
        RuntimeError,
    ):
        raise InputError(
            f"{path} is not a folder, an image, an .npz file, or a whole zip or tar archive "
            "without a password. Check the path."
        ) from None
    images = [file for file in files if _is_image(file.name)]
    if not images:
        raise InputError(f"{path} holds no image. They must end in {', '.join(sorted(SUFFIXES))}.")
    if others := [file.name for file in files if not _is_image(file.name)]:
        notes.append(f"Left out  {len(others):,} file(s) that are not images, such as {others[0]}")
    return images


@contextmanager
def _opened(file: File) -> Iterator[Image.Image]:
    source = io.BytesIO(file.content) if isinstance(file.content, bytes) else file.content
    try:
        with Image.open(source) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = "" if isinstance(error, UnidentifiedImageError) else f" ({error})"
        raise InputError(f"{file.name} cannot be read as an image{cause}. Remove it.") from None


def common_shape(files: Sequence[File], side: int | None) -> Shape:
    """The commonest size, with its longer side set to `side`; grey only if all images are."""
    sizes, channels = Counter[tuple[int, int]](), 1
    for file in files:
        with _opened(file) as image:
            is_turned = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            sizes[image.size if is_turned else image.size[::-1]] += 1
            channels = channels if image.mode in ("1", "L", "LA") or image.mode[0] == "I" else 3
    height, width = sizes.most_common(1)[0][0]
    factor = (side or min(max(height, width), DEFAULT_SIDE)) / max(height, width)
    return max(1, round(height * factor)), max(1, round(width * factor)), channels


def _decoded(image: Image.Image, shape: Shape) -> NDArray[np.uint8]:
    height, width, channels = shape
    image.draft(None, (2 * max(height, width),) * 2)  # a large JPEG decodes faster when smaller
    image = ImageOps.exif_transpose(image)
    if image.mode[0] == "I":  # 16 bits, which converting would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("L" if channels == 1 else "RGB").resize((width, height))
    return np.asarray(image).reshape(shape)


def decode(files: Sequence[File], shape: Shape) -> NDArray[np.uint8]:
    if len(files) * np.prod(shape, dtype=float) > MAX_BYTES:
        raise InputError(
            f"{len(files):,} images of {shape[1]}x{shape[0]} pixels go past the limit of "
            f"{MAX_BYTES / 1e9:g} GB. Lower data.size, or give fewer."
        )
    images = np.empty((len(files), *shape), np.uint8)
    for index, file in enumerate(files):
        with _opened(file) as image:
            images[index] = _decoded(image, shape)
    return images
