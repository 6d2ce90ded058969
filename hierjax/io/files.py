"""Opening a file or standard input, unpacking it, and decoding it to lines of text."""

import bz2
import codecs
import contextlib
import dataclasses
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
from typing import Any, BinaryIO, NamedTuple, Self

from hierjax import limits
from hierjax.errors import HierjaxError, listing, warn

# Files and standard input -------------------------------------------------------------------------

PathLike = str | os.PathLike[str]

_BLOCK = 1 << 20  # bytes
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
    """

    head: str
    last_line: int
    lines: Callable[[], Iterator[str]]

    @classmethod
    def of(cls, text: str) -> Self:
        """From what `read_text` returned."""
        return cls(text, text.rstrip().count("\n") + 1, lambda: iter(text.split("\n")))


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
        return raw.getvalue() if file is raw else b"".join(iter(lambda: file.read(_BLOCK), b""))


def read_text(path: PathLike, encoding: str | None = None) -> str:
    """A file's whole text, with `\\n` for all line ends."""
    path = named(path)
    return decoded(read_unpacked(path), path, encoding)


def decoded(content: bytes, path: str, encoding: str | None) -> str:
    """The text, with `\\n` for all line ends. `encoding` is for one that is not UTF-8."""
    text = content.decode(survey(path, lambda: [content], encoding)[0])
    return re.sub(r"\r\n?", "\n", text) if "\r" in text else text


def read_start(path: str) -> bytes:
    """The first bytes of `read_unpacked`, for a file that is to be streamed."""
    check_streamable(path)
    with _opened(path) as file:
        return file.read(8)


def open_text(path: str, encoding: str | None = None) -> Text:
    """`read_text` in bounded memory. All of it is checked now, and read again for its lines."""

    def blocks() -> Iterator[bytes]:
        with _opened(path) as file:
            while block := file.read(_BLOCK):
                yield block

    def lines() -> Iterator[str]:
        with _opened(path) as file, io.TextIOWrapper(file, found) as text:
            for line in text:
                yield line.removesuffix("\n")

    check_streamable(path)
    found, last_line = survey(path, blocks, encoding)
    with _opened(path) as file, io.TextIOWrapper(file, found) as text:
        return Text(text.read(HEAD), last_line, lines)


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
    except UnicodeDecodeError:  # `survey` found none
        raise HierjaxError(f"{path}: the file changed while it was read") from None


# Bytes to text ------------------------------------------------------------------------------------

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_ADVICE = "save it as UTF-8, or name its encoding with --encoding"


class _Scan(NamedTuple):
    """What decoding found: where it failed, if it did, and what came before that."""

    problem: str
    last_line: int
    is_ascii: bool
    null_line: int


def survey(path: str, blocks: Callable[[], Iterable[bytes]], given: str | None) -> tuple[str, int]:
    """Checks that the bytes are a text. Returns its encoding, and its last line with content.

    A byte order mark comes first, then UTF-8, and then the given encoding or else Windows-1252.
    So one `--encoding` serves a mixture of old and new files.
    """
    _check_known(given)
    start = next(iter(blocks()), b"")
    marked = [name for mark, name in _BYTE_ORDER_MARKS.items() if start.startswith(mark)]
    encoding = marked[0] if marked else "utf-8"
    first = scan = _scan(path, blocks(), encoding)
    # After valid letters of UTF-8, a bad byte is damage. Windows-1252 would garble those letters.
    is_western = first.problem and first.is_ascii and not first.null_line
    if not marked and (first.problem or first.null_line) and (given or is_western):
        encoding = given or "cp1252"
        scan = _scan(path, blocks(), encoding)
    if scan.null_line:
        raise HierjaxError(
            f"{path}, line {scan.null_line}: there is a null character, so this is not a text "
            f"file, or is UTF-16 without its mark; {_ADVICE}"
        )
    if scan.problem:
        raise HierjaxError(f"{(scan if given else first).problem}; {_ADVICE}")
    if first.problem and not given:
        warn(f"{first.problem}, so the file was read as Windows-1252; --encoding names another")
    if not scan.last_line:
        raise HierjaxError(f"{path}: the file is empty, so there are no rows")
    return encoding, scan.last_line


def _check_known(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except (LookupError, UnicodeError):
        raise HierjaxError(
            f"--encoding must be one such as cp1251, mac_roman or shift_jis; got {encoding!r}"
        ) from None


def _scan(path: str, blocks: Iterable[bytes], encoding: str) -> _Scan:
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    line, last_line, is_ascii, null_line = 1, 0, True, 0
    for block in itertools.chain(blocks, [b""]):
        try:
            text, failed = decoder.decode(block, final=not block), False
        except UnicodeError as error:
            held_back = decoder.getstate()[1] & 1  # a `\r` that ended the last block
            before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            text = ("\r" * held_back + before.decode("latin-1")).replace("\r\n", "\n")
            text, failed = text.replace("\r", "\n"), True
        is_ascii &= text.isascii()
        if "\0" in text and not null_line:
            null_line = line + text.count("\n", 0, text.index("\0"))
        line += text.count("\n")
        if failed:
            problem = f"{path}, line {line}: this is not valid {encoding.upper()}"
            is_wide = encoding.startswith(("utf-16", "utf-32"))  # whose bytes have nulls by right
            return _Scan(problem, 0, is_ascii, 0 if is_wide else null_line)
        if end := len(text.rstrip()):
            last_line = line - text.count("\n", end)
    return _Scan("", last_line, is_ascii, null_line)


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
        unpack = lambda raw: _only_member(path, raw)  # noqa: E731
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
        raise HierjaxError(
            f"{path}: a zip archive must hold one file, and this holds {len(names)}"
            f"{f': {listing(names, most=3)}' * bool(names)}; unpack it"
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


def first_lines(head: str) -> list[str]:
    """Those by which a form is recognised. None is blank, and none ends within a word."""
    lines = head[:HEAD].split("\n")
    if len(head) >= HEAD:
        lines[-1] = lines[-1].rpartition(" ")[0]
    return [line for line in lines if line.strip()][:_FIRST_LINES]


def mostly(fits: Callable[[str], object], lines: Sequence[str]) -> bool:
    """Whether at least half of the lines fit, so that a bad one is named and hides no form."""
    return 2 * sum(bool(fits(line)) for line in lines) >= max(len(lines), 1)
