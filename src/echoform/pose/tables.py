"""An evaluation as a table and as JSON."""

from dataclasses import asdict
from typing import Any

from echoform.pose.controls import TITLES
from echoform.pose.evaluate import Evaluation
from echoform.view.report import Table, data_kind, percent

_ROWS = {
    "box_ap": "Box AP",
    "box_ap50": "Box AP50",
    "box_ap75": "Box AP75",
    "box_apm": "Box APm",
    "box_apl": "Box APl",
    "keypoint_ap": "Keypoint AP",
    "dp_ap_gps": "dpAP GPS",
    "dp_ap_gps50": "dpAP GPS50",
    "dp_ap_gps75": "dpAP GPS75",
    "dp_ap_gpsm": "dpAP GPSm",
    "dp_ap_gpsm50": "dpAP GPSm50",
    "dp_ap_gpsm75": "dpAP GPSm75",
    "false_person_rate": "False person when empty",
}


def heading(evaluation: Evaluation) -> str:
    kind = data_kind(evaluation.takes, evaluation.simulated_takes)
    protocol = "held-out takes" if evaluation.split == "takes" else "random frames"
    return f"{kind} data, {protocol}. Takes: {evaluation.takes:,}. Frames: {evaluation.frames:,}."


def as_table(evaluation: Evaluation) -> Table:
    columns = [evaluation.scores, *evaluation.controls.values()]
    return Table(
        [[title, *(percent(column[key]) for column in columns)] for key, title in _ROWS.items()],
        ["", "Model", *(f"Control: {TITLES[name]}" for name in evaluation.controls)],
    )


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    fields = asdict(evaluation)
    fields |= {"simulated": evaluation.simulated_takes > 0}
    return fields.pop("scores") | fields | {"beats_controls": evaluation.beats_controls}
