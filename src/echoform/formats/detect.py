"""Finding a capture's format from its content."""

from pathlib import Path

from echoform.errors import EchoformError, FormatError
from echoform.files import text_of
from echoform.formats import arrays, dca1000, esp32, infineon, mat, npy, pcap, sigmf, stored
from echoform.formats.atheros import AtherosParser
from echoform.formats.feitcsi import FeitCsiParser
from echoform.formats.intel5300 import Intel5300Parser
from echoform.formats.lines import LineParser
from echoform.formats.nexmon import NexmonParser
from echoform.formats.packet_file import PacketFile
from echoform.formats.packets import Parser
from echoform.formats.picoscenes import PicoScenesParser
from echoform.formats.records import DAMAGED, NOT_CSI
from echoform.formats.ruview import RuViewParser
from echoform.formats.source import Source
from echoform.options import ReadOptions

PARSERS: dict[str, type[Parser]] = {
    parser.FORMAT: parser
    for parser in (
        Intel5300Parser,
        AtherosParser,
        NexmonParser,
        PicoScenesParser,
        FeitCsiParser,
        esp32.Esp32Parser,
        RuViewParser,
    )
}
CONTAINERS = {"hdf5": b"\x89HDF\r\n", "npy": npy.MAGIC, "npz": b"PK\x03\x04", "mat": mat.MAGIC}
FORMATS = (*PARSERS, infineon.FORMAT, dca1000.FORMAT, sigmf.FORMAT, *CONTAINERS)
_GLANCE_BYTES, _SEARCH_BYTES = 32 << 10, 4 << 20
_PACKED = (b"\x1f\x8b\x08", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!")


def find_format(path: Path, options: ReadOptions) -> str:
    if path.is_dir() or (not options.axes and infineon.belongs_to_recording(path)):
        return infineon.FORMAT
    if sigmf.belongs_to_recording(path):
        return sigmf.FORMAT
    glance = _head(path, _GLANCE_BYTES)
    for container, magic in CONTAINERS.items():
        if glance.startswith(magic):
            return container
    if name := packet_format(glance):
        return name
    head = _head(path, _SEARCH_BYTES)
    name, parsers = _try_parsers(head)
    if name:
        return name
    if other := dca1000.name_other_radar_file(head):
        raise FormatError(f"it holds {other}", "Echoform reads raw samples; see docs/formats.md.")
    if options.config or (path.suffix.lower() == ".bin" and dca1000.settings_beside(path)):
        return dca1000.FORMAT
    # No packet, but perhaps a parser can say why not.
    for parser in parsers:
        if isinstance(parser, LineParser) or set(parser.skipped) - {DAMAGED, NOT_CSI}:
            return parser.FORMAT
    raise _foreign(path, head)


def packet_format(head: bytes) -> str | None:
    """The parser for a file or stream that begins with these bytes, if they are enough to tell."""
    return NexmonParser.FORMAT if pcap.FILE_HEADER.match(head) else _try_parsers(head)[0]


def open_source(path: Path, format: str, options: ReadOptions) -> Source:
    if format not in FORMATS:
        raise EchoformError(f"{format!r} is not a format", f"Choose from {', '.join(FORMATS)}.")
    if format == infineon.FORMAT:
        return infineon.open_recording(path, options)
    head = _head(path, 128)
    if format == sigmf.FORMAT:
        return sigmf.open_recording(path, options)
    if format in PARSERS:
        return PacketFile(path, lambda: PARSERS[format](options))
    if format == dca1000.FORMAT:
        return dca1000.open_capture(path, options)
    if format == "npy":
        return arrays.open_arrays(format, {"array": npy.open_npy(path)}, options)
    if format == "hdf5":
        from echoform.formats import hdf5  # h5py is slow to import

        header, variables = hdf5.open_arrays(path)
    else:
        header, variables = npy.open_npz(path) if format == "npz" else mat.open_mat(path, head)
    if header is None:
        return arrays.open_arrays(format, variables, options)
    return stored.open_stored(format, header, variables, options.carrier)


def _head(path: Path, size: int) -> bytes:
    if path.exists() and not path.is_file():
        raise FormatError("it is not a plain file", "Save the capture to a file first.")
    with path.open("rb") as file:
        head = file.read(size)
    if not head:
        raise FormatError("it is empty", "Record again, and check that packets are being sent.")
    return head


def _try_parsers(head: bytes) -> tuple[str | None, list[Parser]]:
    """The first format that finds a packet, and the parsers that found none."""
    failed: list[Parser] = []
    text = head.replace(b"\0", b"")
    for name, parser_type in PARSERS.items():
        if issubclass(parser_type, LineParser) and not any(m in text for m in parser_type.MARKS):
            continue
        parser = parser_type()
        found = len(parser.feed(head, last=True))
        # An AX200's PicoScenes frames hold FeitCSI's header, which must not get to claim them.
        if found or (parser_type is PicoScenesParser and set(parser.skipped) - {DAMAGED}):
            return name, failed
        failed.append(parser)
    return None, failed


def _foreign(path: Path, head: bytes) -> FormatError:
    if head.startswith(_PACKED):
        return FormatError("it is a compressed archive", "Unpack it first.")
    if dca1000.CHIRP_COMMAND.search(text_of(head, "replace")):
        return FormatError("it holds a TI radar's settings", "Name the .bin file with the samples.")
    remedy = f"Echoform reads {', '.join(FORMATS)}."
    if path.suffix.lower() == ".bin":
        remedy += " A DCA1000 capture needs its .cfg or mmWave Studio log beside it, or --config."
    return FormatError("its content is not that of any known capture", remedy)
