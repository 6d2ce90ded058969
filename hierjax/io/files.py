"""Opening a file or standard input, unpacking it, and decoding it to lines of text."""

import bz2
import codecs
import contextlib
import dataclasses
import functools
import gzip
import io
import itertools
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, BinaryIO, Self

from hierjax import limits
from hierjax.errors import HierjaxError, listing, warn

# Files and standard input -------------------------------------------------------------------------

PathLike = str | os.PathLike[str]

BLOCK = 1 << 20  # bytes
HEAD = 1 << 20  # the characters by which a file is recognised


class _StandardInput(str):
    """Its name in messages, which no file's name is mistaken for."""


@dataclasses.dataclass(frozen=True)
class Text:
    """A file's text, in memory or still on disk.

    Attributes:
        head: its start, or all of it.
        last_line: the number of the last line that is not blank.
        lines: goes through the lines anew at each call. They have no line ends.
        encoding: the name of the file's encoding, or "" for UTF-8 and ASCII.
    """

    head: str
    last_line: int
    lines: Callable[[], Iterator[str]]
    encoding: str = ""

    @classmethod
    def of(cls, text: str, encoding: str = "") -> Self:
        """Wraps a whole text that has `\\n` for its line ends."""
        return cls(text, text.rstrip().count("\n") + 1, lambda: iter(text.split("\n")), encoding)


def named(path: PathLike) -> str:
    """A path for reading and for messages. `-` is standard input."""
    if isinstance(path, str):
        return _StandardInput("standard input") if path == "-" else path
    return str(path)


def file_and_sheet(path: str) -> tuple[str, str | None]:
    """`book.xlsx#May` is a sheet, unless a file has that very name."""
    match = re.fullmatch(r"(.+\.(?:xls[xm]?|ods))#([^/]+)", path, re.IGNORECASE)
    return (match[1], match[2]) if match and not os.path.lexists(path) else (path, None)


def read_bytes(path: PathLike) -> bytes:
    """A file's content as it is stored."""
    with _reading(path):
        if isinstance(path, _StandardInput):
            return sys.stdin.buffer.read() if sys.stdin else b""
        if Path(path).is_char_device() and Path(path).name not in ("stdin", "null"):
            raise HierjaxError(f"{path}: is a device, and not a file")
        return Path(path).read_bytes()


def read_unpacked(path: str) -> bytes:
    """The content of a `named` file. It may be compressed, whatever its name."""
    raw = io.BytesIO(read_bytes(path))
    with unpacked(path, raw) as file:
        return raw.getvalue() if file is raw else b"".join(blocks_of(file))


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    """The rest of an open file, a mebibyte at a time."""
    return iter(lambda: file.read(BLOCK), b"")


def read_start(path: str) -> bytes:
    """The first bytes of a file's unpacked content, for a file that is to be streamed."""
    check_streamable(path)
    with _opened(path) as file:
        return file.read(8)


def check_streamable(path: PathLike) -> None:
    """Raises unless the file can be read, and more than once."""
    with _reading(path := named(path)):
        if isinstance(path, _StandardInput) or Path(path).is_fifo() or Path(path).is_char_device():
            raise HierjaxError(f"{path}: a pipe cannot be streamed; save it as a file first")
        Path(path).open("rb").close()


@contextlib.contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    with _reading(path), Path(path).open("rb") as raw, unpacked(path, raw) as file:
        yield file


@contextlib.contextmanager
def _reading(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HierjaxError(f"{path}: cannot be read: {error.strerror or error}") from None
    except UnicodeDecodeError:  # though `open_text` found none
        raise HierjaxError(f"{path}: the file changed while it was read") from None


# Bytes to text ------------------------------------------------------------------------------------

# What spreadsheets and editors write. Among all that chardet knows, it takes a short Western file
# for one of DOS or of an old Mac about every other time.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-be utf-16-le utf-32 utf-32-be utf-32-le cp874 cp1250 "
    "cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 iso8859-2 koi8-r koi8-u mac-roman "
    "big5hkscs cp932 cp949 euc_jis_2004 gb18030"
).split()
_SAMPLE = 1 << 16  # the most bytes that chardet is given
_LONG_ASCII = re.compile(rb"(?<![\x01-\x7f])([\x01-\x7f]{40})[\x01-\x7f]+([\x01-\x7f]{40})")
_ADVICE = "save it as UTF-8, or name its encoding with --encoding"


def read_text(path: PathLike) -> str:
    """A file's whole text, with `\\n` for all line ends."""
    path = named(path)
    return decode(read_unpacked(path), path, None).head


def decode(content: bytes, path: str, encoding: str | None) -> Text:
    """The text of these bytes, in memory. Without an `encoding`, it is detected."""
    detected = _detect_encoding(blocks_of(io.BytesIO(content)))
    text = "".join(_decode_blocks(blocks_of(io.BytesIO(content)), path, encoding, detected))
    return Text.of(text, _unless_utf8(encoding or detected))


def open_text(path: str, encoding: str | None = None) -> Text:
    """A file's text in bounded memory. All of it is checked now, and read again for its lines."""

    def blocks() -> Iterator[bytes]:
        with _opened(path) as file:
            yield from blocks_of(file)

    def lines() -> Iterator[str]:
        with _opened(path) as file, io.TextIOWrapper(file, encoding or detected) as text:
            yield text.readline().removeprefix("\ufeff").removesuffix("\n")
            for line in text:
                yield line.removesuffix("\n")

    check_streamable(path)
    detected = _detect_encoding(blocks())
    head, line, last_line = "", 1, 0
    for text in _decode_blocks(blocks(), path, encoding, detected):
        head += text[: HEAD - len(head)]
        line += text.count("\n")
        if end := len(text.rstrip()):
            last_line = line - text.count("\n", end)
    return Text(head, last_line, lines, _unless_utf8(encoding or detected))


def _detect_encoding(blocks: Iterable[bytes]) -> str:
    """Asks chardet, with long runs of ASCII cut short, so that it sees even one late accent."""
    import chardet

    sample = bytearray()
    for piece in (block[at : at + 8192] for block in blocks for at in range(0, len(block), 8192)):
        if len(piece) > 100 and piece.isascii() and b"\0" not in piece:  # quicker than the pattern
            piece = piece[:50] + piece[-50:]
        sample[-80:] = _LONG_ASCII.sub(rb"\1\2", sample[-80:] + piece)
        if len(sample) > 2 * _SAMPLE:
            break
    found = chardet.detect(sample, max_bytes=_SAMPLE, include_encodings=_ENCODINGS)
    return found["encoding"] or "utf-8"  # None is its answer to control characters


def _decode_blocks(
    blocks: Iterable[bytes], path: str, given: str | None, detected: str
) -> Iterator[str]:
    """The text in pieces, with `\\n` for all line ends. Raises if it is blank, or is no text."""
    encoding = given or detected
    try:
        "a".encode(encoding)
    except (LookupError, UnicodeError):
        raise HierjaxError(
            f"--encoding must be one such as cp1251, mac_roman or shift_jis; got {given!r}"
        ) from None
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    line, is_start, is_blank, accented_line = 1, True, True, 0
    for block in itertools.chain(blocks, [b""]):
        state, problem = decoder.getstate(), ""
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError:
            decoder.setstate(state)
            text, problem = _valid_start(decoder, block), f"this is not valid {encoding.upper()}"
        if "\0" in text:
            text = text.partition("\0")[0]
            problem = "there is a null character, so this is not a text file in " + encoding.upper()
        if not accented_line and not _is_unicode(encoding) and not text.isascii():
            accented_line = line + re.split(r"[^\0-\x7f]", text, maxsplit=1)[0].count("\n")
        line += text.count("\n")
        if problem:
            raise HierjaxError(f"{path}, line {line}: {problem}; {_ADVICE}")
        if is_start and text:
            text, is_start = text.removeprefix("\ufeff"), False
        is_blank &= not text or text.isspace()
        yield text
    if is_blank:
        raise HierjaxError(f"{path}: the file is empty, so there are no rows")
    if accented_line:
        place = f"{path}, line {accented_line}"
        if not given:
            warn(f"{place}: not UTF-8, so the file is read as {encoding}; --encoding names another")
        elif _is_unicode(detected):
            warn(f"{place}: read as {given}, as --encoding says, but looks like {detected}")


def _valid_start(decoder: io.IncrementalNewlineDecoder, block: bytes) -> str:
    """What a block decodes to, up to its first bad byte."""
    pieces = []
    with contextlib.suppress(UnicodeError):
        for at in range(len(block)):
            pieces.append(decoder.decode(block[at : at + 1]))
    if decoder.getstate()[1] & 1:  # It holds back a `\r`.
        pieces.append("\n")
    return "".join(pieces)


def _is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf")


def _unless_utf8(encoding: str) -> str:
    return "" if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii") else encoding


# Compressed files ---------------------------------------------------------------------------------

ZIP = b"PK\x03\x04"
_FAILURES = OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError


@contextlib.contextmanager
def unpacked(path: str, raw: BinaryIO) -> Iterator[BinaryIO]:
    """What a file holds: the file itself, unless it is compressed or alone in an archive."""
    start = raw.read(8)
    raw.seek(0)
    unpack: Callable[[BinaryIO], Any]
    if start.startswith(b"\x1f\x8b"):
        unpack = gzip.open
    elif re.match(rb"BZh\d(1AY|\x17rE)", start):
        unpack = bz2.open
    elif start.startswith(b"\xfd7zXZ"):
        unpack = lzma.open
    elif start.startswith(ZIP) and not is_zipped_workbook(path, raw):
        unpack = functools.partial(_only_member, path)
    elif start.startswith(b"\x28\xb5\x2f\xfd"):
        raise HierjaxError(f"{path}: is compressed with Zstandard; unpack it, or use gzip")
    else:
        yield raw
        return
    with unpacking_errors(path), unpack(raw) as file:
        yield io.BufferedReader(_Bounded(path, file, raw))


def is_zipped_workbook(path: str, raw: BinaryIO) -> bool:
    """Whether a zip archive is a workbook of Excel or of OpenDocument."""
    with unpacking_errors(path):
        names = zipfile.ZipFile(raw).namelist()
    raw.seek(0)
    return "xl/workbook.xml" in names or {"mimetype", "content.xml"} <= {*names}


def check_unpacked(path: str, size: int, packed: int) -> None:
    """Raises if so many bytes are too many to have come from so few."""
    if size > max(limits.UNPACKED, limits.EXPANSION * packed):
        raise HierjaxError(
            f"{path}: unpacks to more than {limits.UNPACKED >> 20} MiB and {limits.EXPANSION} "
            "times its size, which is the limit; if that is right, save it as plain CSV"
        )


@contextlib.contextmanager
def unpacking_errors(path: str) -> Iterator[None]:
    """Turns the many ways in which a damaged archive fails into one."""
    try:
        yield
    except (HierjaxError, UnicodeDecodeError):
        raise
    except (*_FAILURES, zipfile.BadZipFile) as error:
        raise HierjaxError(f"{path}: cannot be decompressed: {error}") from None


def _only_member(path: str, raw: BinaryIO) -> Any:
    archive = zipfile.ZipFile(raw)
    names = [
        name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$|\.DS_Store$", name)
    ]
    if len(names) != 1:
        held = f"{len(names)}: {listing(names, most=3)}" if names else "0"
        raise HierjaxError(
            f"{path}: a zip archive must hold one file, and this holds {held}; unpack it"
        )
    return archive.open(names[0])


class _Bounded(io.RawIOBase):
    """Compares what has come out with what has gone in, so that a bomb is found early."""

    def __init__(self, path: str, file: Any, raw: BinaryIO) -> None:
        self._path, self._file, self._raw, self._size = path, file, raw, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(len(buffer))
        buffer[: len(block)] = block
        self._size += len(block)
        check_unpacked(self._path, self._size, self._raw.tell())
        return len(block)


# Files that have a row on each line ---------------------------------------------------------------

Line = tuple[str, str]  # its place, and its content

_FIRST_LINES = 50


def placed_lines(lines: Iterable[str], path: str) -> Iterator[Line]:
    """Each line with its place. One past the limit is refused."""
    for number, line in enumerate(lines, 1):
        place = f"{path}, line {number}"
        if len(line) > limits.CELL:
            raise HierjaxError(
                f"{place}: the line has {len(line):,} characters, and the limit is {limits.CELL:,}"
            )
        yield place, line


def row_lines(text: Text, path: str, *, keep_empty: bool) -> Iterator[Line]:
    """The lines that are not blank, with their places.

    With `keep_empty`, blank lines before the last row are rows too, so that predictions line up
    with the file's lines.
    """
    lines = placed_lines(itertools.islice(text.lines(), text.last_line), path)
    return lines if keep_empty else (line for line in lines if line[1].strip())


def first_lines(head: str) -> list[str]:
    """The first lines, by which a format is recognised. None is blank or ends within a word."""
    lines = head[:HEAD].split("\n")
    if len(head) >= HEAD:
        lines[-1] = lines[-1].rpartition(" ")[0]
    return [line for line in lines if line.strip()][:_FIRST_LINES]


def mostly(fits: Callable[[str], object], lines: Sequence[str]) -> bool:
    """Whether at least half of the lines fit, so that a bad one is named and hides no form."""
    return 2 * sum(bool(fits(line)) for line in lines) >= max(len(lines), 1)
