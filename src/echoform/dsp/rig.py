"""The links of several receivers, or nodes, on one clock. One capture is a rig of one node."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from echoform.capture import Capture, WifiCapture
from echoform.dsp.link import Link, steady_link
from echoform.errors import EchoformError, MismatchError

Captures = Capture | Sequence[Capture] | Mapping[str, Capture]

FEWEST_PACKETS = 20  # from which a node's radio can be told
_RUVIEW_NODE = re.compile(r"node\d+")  # its datagrams name the receiver in place of the sender


@dataclass(frozen=True)
class Rig:
    links: dict[str, Link]  # by the node's name
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, captures: Captures) -> Rig:
        """Of captures whose times are on one clock already."""
        nodes = by_node(captures)
        heard = {name: c for name, c in nodes.items() if len(c) >= FEWEST_PACKETS} or nodes
        links = {}
        for name, capture in heard.items():
            with naming(name, len(nodes) > 1):
                links[name] = steady_link(capture)
                if len(nodes) > 1 and len(resets := links[name].clock_resets):
                    cause = f"its clock goes back after {resets[0]:.1f} s, unlike the others'"
                    raise MismatchError(cause, "Split the take there, or use `echoform record`.")
        _refuse_copies(links)
        brief = [name for name in nodes if name not in heard]
        return cls(links, tuple(f"Receiver {name!r} has too few packets to use." for name in brief))

    @property
    def first(self) -> Link:
        return next(iter(self.links.values()))

    @property
    def time(self) -> np.ndarray:
        """Of all packets, ascending."""
        return np.sort(np.concatenate([link.capture.time for link in self.links.values()]))

    @property
    def end(self) -> float:
        return max(float(link.capture.time[-1]) for link in self.links.values())

    @property
    def simulated(self) -> bool:
        return all(link.capture.simulated for link in self.links.values())

    @property
    def skipped(self) -> Counter[str]:
        return sum((Counter(link.capture.skipped) for link in self.links.values()), Counter[str]())

    def shifted(self, offsets: Mapping[str, float]) -> Rig:
        """With so many seconds added to each node's times."""
        links = dict(self.links)
        for name, link in self.links.items():
            capture, offset = link.capture, offsets[name]
            moved = replace(
                capture, time=capture.time + offset, clock_start=capture.clock_start - offset
            )
            links[name] = replace(link, capture=moved, clock_resets=link.clock_resets + offset)
        return replace(self, links=links)

    def without(self, name: str, start: float, stop: float) -> Rig:
        """As if that node had been silent for a while."""
        links, capture = dict(self.links), self.links[name].capture
        kept = capture.take((capture.time < start) | (capture.time >= stop))
        links[name] = replace(links[name], capture=kept)
        return replace(self, links={name: k for name, k in links.items() if len(k.capture)})


def named(captures: Captures) -> Mapping[str, Capture]:
    """Without names, they are numbered from 1, as `record` numbers its sources."""
    if isinstance(captures, Capture):
        return {"1": captures}
    if not captures:
        raise EchoformError("there is no capture", "Give one for each receiver.")
    if isinstance(captures, Mapping):
        return captures
    return {str(number): capture for number, capture in enumerate(captures, 1)}


def by_node(captures: Captures) -> dict[str, Capture]:
    """A RuView capture is split into its nodes, which keep their own names."""
    nodes: dict[str, Capture] = {}
    for name, capture in named(captures).items():
        for node, own in (_ruview_nodes(capture) or {name: capture}).items():
            if node in nodes:
                raise MismatchError(f"two captures are of {node!r}", "Give each receiver once.")
            nodes[node] = own
    return nodes


def _ruview_nodes(capture: Capture) -> dict[str, Capture]:
    if not isinstance(capture, WifiCapture) or not len(capture):
        return {}
    if not _RUVIEW_NODE.fullmatch(str(capture.transmitter[0])):
        return {}
    senders = capture.transmitter
    return {name: capture.take(senders == name) for name in np.unique(senders).tolist()}


@contextmanager
def naming(node: str, is_one_of_several: bool) -> Iterator[None]:
    """Say in errors which node they are about."""
    try:
        yield
    except EchoformError as error:
        if is_one_of_several:
            error.cause = f"receiver {node!r}: {error.cause}"
        raise


def _refuse_copies(links: dict[str, Link]) -> None:
    for name, link in links.items():
        packet = link.capture.csi[len(link.capture) // 2]
        for other, rival in links.items():
            csi = rival.capture.csi
            if other != name and csi.shape[1:] == packet.shape:
                alike = csi[csi[:, -1, 0, 0] == packet[-1, 0, 0]]
                if (alike == packet).all((1, 2, 3)).any():
                    raise MismatchError(
                        f"its captures {name!r} and {other!r} hold the same packets",
                        'Remove the copy, or name one in take.toml: capture = "FILE".',
                    )
