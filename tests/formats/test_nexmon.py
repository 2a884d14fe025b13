import numpy as np
import pytest
from capture_writers import MAC, NEXMON_IDS, Pcap, nexmon_datagram, noise, udp_frame

from echoform import EchoformError
from echoform.formats import packet_file

CSI = noise((64,), 255)


def pcap_of(datagrams, pcap=Pcap()):  # noqa: B008
    records = [pcap.record(udp_frame(d), 100 * n) for n, d in enumerate(datagrams)]
    return pcap.header() + b"".join(records)


@pytest.mark.parametrize("chip", NEXMON_IDS)
@pytest.mark.parametrize("stream_major", [False, True])
def test_chains_are_grouped_even_if_the_sequence_never_changes(
    read_bytes, monkeypatch, chip, stream_major
):
    monkeypatch.setattr(packet_file, "BLOCK_BYTES", 1500)
    csi = noise((5, 64, 3, 2), 255)
    chains = sorted(np.ndindex(3, 2), key=lambda chain: chain[stream_major])
    datagrams = [
        nexmon_datagram(p[:, c, s], chip, core=c, stream=s) for p in csi for c, s in chains
    ]
    del datagrams[6]
    csi[1, :, 0, 0] = 0
    capture = read_bytes(pcap_of(datagrams))
    np.testing.assert_array_equal(capture.csi, csi)
    np.testing.assert_array_equal(capture.valid.any(axis=1), csi.any(axis=1))
    assert capture.radio.device == f"Nexmon {chip}"
    assert (capture.radio.bandwidth, capture.radio.carrier) == (20e6, 5.21e9)


def test_an_unknown_chip_is_named_and_can_be_overridden(read_bytes):
    data = pcap_of([nexmon_datagram(CSI, "bcm43455c0", chip_id=0x4345)] * 3)
    with pytest.raises(EchoformError, match=r"unknown chip id 0x4345: 3\).*--chip"):
        read_bytes(data)
    for spelling in ("bcm43455c0", "43455C0"):
        np.testing.assert_array_equal(read_bytes(data, chip=spelling).csi[0, :, 0, 0], CSI)
    with pytest.raises(EchoformError, match=r"'bcm1234' is not a Nexmon chip.*bcm4339"):
        read_bytes(data, chip="bcm1234")


@pytest.mark.parametrize("pcap", [Pcap(), Pcap(">", True, True)])
def test_every_frame_is_accounted_for(read_bytes, pcap):
    datagram = nexmon_datagram(CSI, "bcm4339")
    frames = [
        pcap.record(udp_frame(datagram) + bytes(4), 0),  # spare bytes
        pcap.record(udp_frame(b"other traffic" * 9), 1),
        pcap.record(bytes(60), 2),
        pcap.record(udp_frame(datagram), 3, keep=96),
        pcap.record(udp_frame(nexmon_datagram(CSI, "bcm4339", control=0x07)), 4),
        pcap.record(udp_frame(datagram, link=bytes(14) + b"\x08\x00"), 5),  # tcpdump -i any
    ]
    capture = read_bytes(pcap.header() + b"".join(frames))
    assert capture.fields["frame_control"].tolist() == [0x88, 0x07, 0x88]
    assert capture.skipped == {
        "frame of other traffic than CSI": 2,
        "datagram too short for its bandwidth": 1,
    }


def test_a_capture_without_csi_says_what_it_holds(read_bytes):
    with pytest.raises(EchoformError, match="no usable packet"):
        read_bytes(Pcap().header())
    with pytest.raises(EchoformError, match="other traffic than CSI: 2"):
        read_bytes(pcap_of([b"hello" * 9] * 2))


def test_absent_streams_nulls_and_status_bins_are_masked(read_bytes):
    capture = read_bytes(
        pcap_of([nexmon_datagram(CSI * (1 - s), "bcm4366c0", stream=s) for s in (0, 1)])
    )
    assert not capture.valid[..., 1].any()
    assert capture.subcarriers[capture.valid[0, :, 0, 0]].tolist() == [
        *range(-28, 0),
        *range(1, 28),
    ]


def test_transmitters_are_kept_apart(read_bytes):
    other = "02:00:00:00:00:ab"
    capture = read_bytes(
        pcap_of([nexmon_datagram(CSI, "bcm4339", mac=m) for m in (MAC, other, MAC)])
    )
    with pytest.raises(EchoformError, match=rf"{MAC} \(2 packets\), {other} \(1 packet\)"):
        capture.require_unmixed()
    assert capture.select(other.upper()).time.tolist() == [1e-4]
    with pytest.raises(EchoformError, match=f"no packet has transmitter nobody.*{MAC}"):
        capture.select("nobody")
