"""Coverage-guided fuzzing of the parsers: any input gives a capture or an EchoformError.

Usage: python benchmarks/fuzz.py SCRATCH_FOLDER -max_total_time=120, after `pip install atheris`.
Failing inputs are kept in the folder, and the run goes on.
"""

import json
import sys
import traceback
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["echoform"]):
    import echoform
    from echoform.formats import packet_file
    from echoform.inspection.facts import as_json, as_rows
    from echoform.inspection.summary import Summary

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import capture_writers as writers

SCRATCH = Path(sys.argv[1])
FAILURES = set()


def try_input(data):
    (SCRATCH / "input").write_bytes(data)
    path, options = SCRATCH / "input", {}
    if data[:1] in (b"%", b"{") and b"node_id" not in data:  # a radar's settings
        path = SCRATCH / ("adc.bin" if data[:1] == b"%" else "recording")
        options = {"config": SCRATCH / "input"}
    if data.startswith(b"\x93NUMPY"):
        options = {"axes": "packet,subcarrier", "subcarriers": "fft", "rate": 100}
    try:
        source = echoform.open_capture(path, **options)
        whole, summary = source.read(), Summary(source)
        as_rows(summary)
        as_json(summary)
        if summary.timing.count != len(whole):
            raise AssertionError("the chunks differ from the whole")
    except echoform.EchoformError:
        pass
    except Exception as error:
        where = [f for f in traceback.extract_tb(error.__traceback__) if "echoform" in f.filename]
        name = f"{Path(where[-1].filename).stem}-{where[-1].lineno}" if where else "check"
        if name not in FAILURES:
            FAILURES.add(name)
            (SCRATCH / f"failure-{name}").write_bytes(data)
            traceback.print_exc()


def main():
    corpus = SCRATCH / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    seeds = {name: write(1, 0).data for name, write in writers.WIFI_FILES.items()}
    seeds["cfg"] = writers.ti_cfg().encode()
    seeds["log"] = b"%\n" + writers.STUDIO_LOG.encode()
    seeds["json"] = json.dumps({"fmcw_single_shape": writers.INFINEON_SHAPE}).encode()
    capture = echoform.WifiCapture(writers.noise((2, 4, 1, 1), 99), [0, 1], np.arange(4))
    np.save(corpus / "array.npy", capture.csi[:, :, 0, 0])
    for name in ("capture.npz", "capture.mat"):
        echoform.write(capture, corpus / name, force=True)
    for name, data in seeds.items():
        (corpus / name).write_bytes(data)
    (SCRATCH / "adc.bin").write_bytes(writers.dca1000_bytes(writers.noise((3, 8, 4, 16), 99)))
    if not (SCRATCH / "recording").exists():
        writers.write_infineon(SCRATCH / "recording", np.ones((2, 3, 8, 32)))
    packet_file.BLOCK_BYTES = 1500  # so that small inputs cross the boundaries too
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-artifact_prefix={SCRATCH}/", *sys.argv[2:]], try_input
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
