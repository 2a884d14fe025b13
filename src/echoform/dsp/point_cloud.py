"""Range-Doppler maps with a direction for each cell, and the same cells as points in space."""

from dataclasses import dataclass

import numpy as np

from echoform.capture import SPEED_OF_LIGHT, FmcwCapture
from echoform.dsp.antennas import BGT60TR13C, Antennas, direction_cosines
from echoform.dsp.fmcw import doppler_spectrum, range_spectrum

POINT_COLUMNS = ("x", "y", "z", "level_db", "speed")


@dataclass(frozen=True)
class RadarMaps:
    """Every cell is kept: no threshold, and no clutter removal unless asked for."""

    level_db: np.ndarray  # [frame, Doppler bin, range bin], of the amplitude in counts
    azimuth: np.ndarray  # radians towards +x
    elevation: np.ndarray  # radians towards +y
    ranges: np.ndarray  # m [range bin]
    speeds: np.ndarray  # m/s [Doppler bin]; approaching is negative

    @classmethod
    def of(
        cls,
        capture: FmcwCapture,
        antennas: Antennas = BGT60TR13C,
        remove_clutter: bool = False,
        between: tuple[float, float] = (0, np.inf),
        fastest: float = np.inf,
    ) -> RadarMaps:
        """Only the ranges `between` two distances, and speeds up to `fastest`, are mapped."""
        _, receivers, chirps, samples = capture.adc.shape
        places = antennas.rows(capture.radio.receivers or range(1, receivers + 1))
        spectra = range_spectrum(capture.adc)
        ranges = np.arange(spectra.shape[3]) * capture.range_resolution
        speed_bin = 2 * capture.max_speed / chirps * np.sign(capture.radio.slope)
        speeds = (np.arange(chirps) - chirps // 2) * speed_bin
        columns = slice(*ranges.searchsorted(between))
        spectra, rows = spectra[..., columns], np.abs(speeds) <= fastest
        if remove_clutter:
            spectra -= spectra.mean(axis=2, keepdims=True)
        cells = doppler_spectrum(spectra)[:, :, rows].swapaxes(0, 1)
        x, y = direction_cosines(cells, places, SPEED_OF_LIGHT / capture.carrier)
        if capture.radio.slope < 0:  # a falling chirp turns every phase round
            x, y = -x, -y
        gain = max(chirps - 1, 1) * (samples - 1) / (4 if np.iscomplexobj(capture.adc) else 8)
        power = (cells.real**2 + cells.imag**2).mean(0) / gain**2
        return cls(
            10 * np.log10(power + 1e-8),
            np.arctan2(x, np.sqrt(np.maximum(1 - x * x - y * y, 0))),
            np.arcsin(y.clip(-1, 1)),
            ranges[columns].astype(np.float32),
            speeds[rows].astype(np.float32),
        )

    def points(self) -> np.ndarray:
        """[frame, cell, 5] with the columns `POINT_COLUMNS`, in metres, dB and m/s."""
        level = self.ranges * np.cos(self.elevation)
        columns = (
            level * np.sin(self.azimuth),
            self.ranges * np.sin(self.elevation),
            level * np.cos(self.azimuth),
            self.level_db,
            np.broadcast_to(self.speeds[:, None], level.shape),
        )
        return np.stack(columns, axis=-1).reshape(len(level), -1, len(columns))
