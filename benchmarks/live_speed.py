"""The figures of docs/live.md. It needs Linux.

Usage: taskset -c 0 python benchmarks/live_speed.py SCRATCH [PART...]

The parts are pose, nodes, hands, face, rate, stall, memory and ids.

The sender, the reader of the JSON lines and a viewer of the page's events share the core with the
command. CPU time is the command's alone, after its start.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from scipy.optimize import linear_sum_assignment

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from capture_writers import esp32_line, nexmon_datagram, noise
from intel_writer import intel_bytes
from live_rig import (
    Board,
    Command,
    buffer_of,
    free_port,
    numbered_line,
    ruview_datagram,
    wide_buffer,
)

import echoform
from echoform.face import Scenario as FaceScenario
from echoform.face import Store
from echoform.face.people import find_people
from echoform.face.simulate import simulate as simulate_faces
from echoform.hands.scenes import Scenario as HandsScenario
from echoform.joining import join
from echoform.learn.budget import Budget
from echoform.live.tracking import Tracker
from echoform.pose import PoseModel, Scenario
from echoform.pose.features import FRAME_RATE, doppler_filters
from echoform.pose.labels import People
from echoform.pose.similarity import box_iou
from echoform.pose.simulate import simulate
from echoform.pose.stream import PoseStream
from echoform.sim.wifi_radio import WifiRig

SEED, FAST, FAST_SECONDS = 9200, 2000, 15
SETTLED = 2.0  # s; the first second is held back while the radio and the room are checked
POSE = "--model", "pose", "--unvalidated"  # an Intel log does not say that it is simulated


def take(people, index=0):
    return Scenario(people=(people, people), seed=SEED).take(index)


def intel_records(capture):
    data = intel_bytes(capture)
    size = len(data) // len(capture)
    return [data[start : start + size] for start in range(0, len(data), size)]


def cpu_seconds(command):
    fields = Path(f"/proc/{command.process.pid}/stat").read_text().rsplit(")")[-1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mib(command):
    pages = int(Path(f"/proc/{command.process.pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


@contextmanager
def live(*arguments):
    """The command, and a list that fills with when each frame was read and its line."""
    with Command("live", *arguments, stdin=subprocess.PIPE) as command:
        viewer, frames = HTTPConnection(urlsplit(command.address).netloc), []
        viewer.request("GET", "/events")
        events = viewer.getresponse()

        def view():
            while events.read1():
                pass

        def read():
            with suppress(Exception):
                while True:
                    if (line := command.line())["time"] is not None:
                        frames.append((time.monotonic(), line | {"people": None}))

        for job in (view, read):
            threading.Thread(target=job, daemon=True).start()
        time.sleep(0.5)
        yield command, frames
        assert not command.process.poll(), "".join(command.said)


def board_at(path):
    path.unlink(missing_ok=True)
    return Board(path)


def play(times, records, write):
    """Returns when each was due. A sender that is late counts against the delay."""
    due = time.monotonic() + times
    for moment, record in zip(due, records, strict=True):
        if (early := moment - time.monotonic()) > 0:
            time.sleep(early)
        write(record)
    return due


def into(command):
    return lambda record: os.write(command.process.stdin.fileno(), record)


def delays_of(frames, times, due):
    """From the packet that completes a frame, the first after its time, to reading its line."""
    read, moments = np.array([(read, line["time"]) for read, line in frames]).T
    delays = read - due[times.searchsorted(moments + 1e-6).clip(0, len(due) - 1)]
    return moments, delays


def report(name, delays, cpu, rows, frames):
    last, load = frames[-1][1], os.getloadavg()[0]
    print(
        f"| {name} | {len(delays)} | {1e3 * np.median(delays):.0f} ms "
        f"| {1e3 * np.quantile(delays, 0.99):.0f} ms | {1e3 * cpu / rows:.2f} ms "
        f"| {last['dropped_frames']} frames, {last['dropped_packets']} packets | load {load:.1f} |",
        flush=True,
    )


def pose_delay(name, capture, *options):
    records = intel_records(capture)
    with live("-", *options) as (command, frames):
        before = cpu_seconds(command)
        due = play(capture.time, records, into(command))
        cpu = cpu_seconds(command) - before
        moments, delays = delays_of(frames, capture.time, due)
    report(name, delays[moments >= SETTLED], cpu, len(capture), frames)


def pose(scratch):
    for people in (1, 3):
        pose_delay(f"Pose, {people}", take(people)[0], *POSE)


def nodes_model(scratch, rig):
    """Hardly trained: the time that it takes does not depend on its weights."""
    path = scratch / "nodes.safetensors"
    if not path.exists():
        from echoform.pose.train import train

        list(simulate(Scenario(rig, seconds=5, seed=40), scratch / "nodes", 10, force=True))
        train(scratch / "nodes", path, Budget(steps=10))
    file = PoseModel(path).file
    for radio in (file.card.radio, *file.card.radio["others"]):
        radio["carrier"] = None  # the boards' lines name another channel than the simulator
    file.write(path := scratch / "any-carrier.safetensors")
    return PoseModel(path)


def nodes(scratch):
    rig = WifiRig.named("esp32x4")
    model, captures = nodes_model(scratch, rig), Scenario(rig, seed=SEED).take_of_nodes(0)[0]
    found = model.predict(captures, least_score=0)
    least = np.sort(found.people.scores)[-len(found.time)]  # one person a frame, on average
    packets = []
    for node, capture in enumerate(captures):
        for number, moment in enumerate(capture.time):
            values = wide_buffer(capture.csi[number, :, 0, 0], capture.subcarriers)
            line = esp32_line(values, round(1e6 * moment), number=number, secondary=1, wide=1)
            packets.append((moment, node, line))
    packets.sort()
    times, owners = np.array([packet[:2] for packet in packets]).T
    boards = [board_at(scratch / f"tty{node}") for node in range(len(captures))]
    options = "--model", model.path, "--unvalidated", "--least-score", least
    with live(*(board.path for board in boards), *options) as (command, frames):
        before = cpu_seconds(command)
        due = play(times, packets, lambda packet: boards[packet[1]].print(packet[2], may_drop=True))
        cpu, heard = cpu_seconds(command) - before, frames[:]
    each = [delays_of(heard, times[owners == n], due[owners == n]) for n in set(owners)]
    moments, delays = np.min(each, 0)  # from the packet of the last node
    report("Pose, four nodes", delays[moments >= SETTLED], cpu, len(packets), frames)


def hands(scratch):
    scenes = enumerate(HandsScenario(seed=SEED).scenes(0, 21))
    capture = join([replace(s.capture, time=s.capture.time + 1.5 * n) for n, s in scenes])
    echoform.write(capture, scratch / "hands.h5", force=True)
    with live(scratch / "hands.h5", "--model", "hands") as (command, frames):
        time.sleep(SETTLED)
        first, before = len(frames), cpu_seconds(command)
        time.sleep(28)
        cpu, delays = cpu_seconds(command) - before, [line["delay"] for _, line in frames[first:]]
    report("Hands", delays, cpu, len(delays), frames)


def face(scratch):
    faces = FaceScenario(seed=SEED, visits=1, bursts="none")
    list(simulate_faces(faces, scratch / "faces", 8, force=True))
    store, probe = Store(scratch / "store"), faces.probe(8, 2)
    store.calibrate(find_people(scratch / "faces"), 0.2, force=True)
    store.enrol("owner", faces.enrolment(8), force=True)
    capture = join([replace(probe, time=probe.time + 2 * n) for n in range(16)])
    echoform.write(capture, scratch / "face.h5", force=True)
    with live(scratch / "face.h5", "--face", "owner", "--store", store.folder) as (command, frames):
        before = cpu_seconds(command)
        time.sleep(30)
        cpu, delays = cpu_seconds(command) - before, [line["delay"] for _, line in frames]
    report("Face", delays, cpu, 15 * len(probe), frames)


def fast_model(path):
    """The bundled model with its filters sampled for the higher rate."""
    file = PoseModel().file
    card = file.card.model_copy(update={"radio": file.card.radio | {"rate": FAST}})
    filters = {"front_end/filters": doppler_filters(FAST).view(np.float32)}
    replace(file, card=card, arrays=file.arrays | filters).write(path)
    return path


def rate(scratch):
    times, capture = np.arange(FAST * FAST_SECONDS) / FAST, take(1)[0]
    fast = replace(capture.take(capture.time.searchsorted(times)), time=times)
    model = fast_model(scratch / "fast.safetensors")
    pose_delay(f"Pose at {FAST}", fast, "--model", model, "--unvalidated")

    board, port, udp = board_at(scratch / "tty"), free_port(), socket.socket(type=socket.SOCK_DGRAM)
    csi, numbers = noise((64, 256), 255), range(len(times))
    cases = {
        str(board.path): [numbered_line(n, 10**6 * n // FAST, 256) for n in numbers],
        f"nexmon:{port}": [nexmon_datagram(csi[n % 64], "bcm43455c0", n) for n in numbers],
        f"ruview:{port}": [ruview_datagram(buffer_of(n, 256), 1, n) for n in numbers],
    }
    for source, records in cases.items():
        over_udp = source.endswith(f":{port}")
        write = (lambda data: udp.sendto(data, ("127.0.0.1", port))) if over_udp else board.print
        with Command("record", source, scratch / "out.h5", "--force") as command:
            command.says("Listening")
            before = cpu_seconds(command)
            play(times, records, write)
            time.sleep(1)
            cpu = cpu_seconds(command) - before
            kept = len(echoform.read(scratch / "out.h5"))
        print(f"record {source}: {kept} of {len(times)}, {1e3 * cpu / len(times):.2f} ms a packet")
        with live(source) as (command, frames):
            before = cpu_seconds(command)
            play(times, records, write)
            cpu = cpu_seconds(command) - before
        delays = [line["delay"] for _, line in frames]
        report(f"live {source}, at {frames[-1][1]['rate']}", delays, cpu, len(times), frames)


def stall(scratch):
    capture = take(1)[0]
    capture = capture.take(capture.time < 10)
    echoform.write(capture, scratch / "stall.h5", force=True)
    with live(scratch / "stall.h5", "--model", "pose") as (command, frames):
        time.sleep(3)
        command.process.send_signal(signal.SIGSTOP)
        time.sleep(3)
        resumed = time.monotonic()
        command.process.send_signal(signal.SIGCONT)
        command.finish()
    after = [(read - resumed, line) for read, line in frames if read > resumed]
    caught_up = next(since for since, line in after if line["delay"] < 0.05)
    late = sum(line["delay"] > 0.25 for _, line in after)
    print(
        f"Stopped for 3 s: dropped {after[-1][1]['dropped_frames']} frames and "
        f"{after[-1][1]['dropped_packets']} packets, printed {late} stale ones, "
        f"and was under 50 ms after {caught_up:.2f} s"
    )


def memory(scratch):
    capture = take(1)[0]
    hour = join([replace(capture, time=capture.time + 30 * n) for n in range(121)])
    echoform.write(hour, scratch / "hour.h5", force=True)
    del hour
    sizes, start = {}, time.monotonic()
    with live(scratch / "hour.h5", "--model", "pose", "--speed", "inf") as (command, frames):
        while (minute := int(frames[-1][1]["time"] // 60) if frames else 0) < 60:
            sizes[minute // 10] = max(sizes.get(minute // 10, 0), resident_mib(command))
            del frames[:-1]
            time.sleep(0.2)
        cpu = cpu_seconds(command)
    print(f"Most resident MiB in each ten minutes: {np.round([*sizes.values()], 1)}")
    print(f"{cpu:.0f} s of CPU time, {time.monotonic() - start:.0f} s on the clock")


def streamed(model, capture):
    stream, starts = PoseStream(model), range(0, len(capture), 50)
    frames = [f for at in starts for f in stream.push(capture.take(slice(at, at + 50)))]
    return People.join([f.people for f in frames + stream.push(capture.take(slice(0)), True)])


def ids(scratch):
    """How often a true person's id differs from their last, and how far `predict` is."""
    model = PoseModel()
    for people in (1, 2, 3):
        changes, matched, withheld, apart = 0, 0, 0, []
        for index in range(4):
            capture, scene = take(people, index)
            found, whole = streamed(model, capture), model.predict(capture).people
            both = whole[np.isin(whole.frame, found.frame)]
            withheld += len(whole) - len(both)
            apart += abs(both.keypoints - found.keypoints).max((1, 2)).tolist()
            rows, tracker, last = scene.annotate(), Tracker(), {}
            for frame in range(len(scene.time)):
                boxes, is_now = found.at(frame).boxes, rows["frame"] == frame
                given = tracker.follow(frame / FRAME_RATE, boxes)
                overlaps = box_iou(rows["boxes"][is_now], boxes)
                for true, own in zip(*linear_sum_assignment(-overlaps), strict=True):
                    if overlaps[true, own] > 0.5:
                        actor = rows["actor"][is_now][true]
                        changes += last.get(actor, given[own]) != given[own]
                        last[actor], matched = given[own], matched + 1
        print(f"{people} people: {changes} changes of id in {matched} detections")
        differing = (
            f"{sum(np.array(apart) > 0.01)} differ by over 0.01 pixels, at most {max(apart):.4f}"
        )
        print(f"  Of predict's {len(apart) + withheld}, {withheld} are withheld and {differing}")


if __name__ == "__main__":
    folder, *chosen = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    print("| Case | Frames | Median | 99th percentile | CPU a packet | Dropped |")
    for part in (pose, nodes, hands, face, rate, stall, memory, ids):
        if part.__name__ in chosen or not chosen:
            part(Path(folder))
