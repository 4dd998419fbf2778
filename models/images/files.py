"""Finding the image files in a folder or an archive, and decoding them to one size."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from evolve.errors import InputError

from ..archives import File, files_in, first_names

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
# Every worker holds all images in memory.
MAX_BYTES = 8e9
DEFAULT_SIDE = 64
Shape = tuple[int, int, int]


def _is_image(name: PurePosixPath) -> bool:
    return name.suffix.lower() in SUFFIXES


def holds_images(path: Path) -> bool:
    return any(map(_is_image, first_names(path)))


def find(path: Path, notes: list[str]) -> list[File]:
    """In the order of their names."""
    if _is_image(name := PurePosixPath(path.name)) and path.is_file():
        return [File(name, path)]
    files = files_in(path, _is_image, ", an image, an .npz file,")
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
