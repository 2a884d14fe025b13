import numpy as np
import pytest

from echoform.live.clock import HostClock


def mapped(clock, device, true, seed=0):
    """Rows come 2 ms late at the least, sometimes much later, and are mapped 20 at a time."""
    late = 0.002 + np.random.default_rng(seed).exponential(0.01, len(true))
    arrival = np.maximum.accumulate(true + late)
    edges = range(50, len(true), 20)
    return np.concatenate(
        list(map(clock, np.split(device, edges), np.split(arrival, edges), strict=True))
    )


@pytest.mark.parametrize("drift", [-80e-6, 80e-6])
def test_a_drifting_device_stays_on_the_hosts_clock(drift):
    true = 5000 + np.arange(60_000) / 100  # ten minutes, in which it drifts by 48 ms
    time = mapped(HostClock(steered=True), (true - 5000) * (1 + drift), true)
    assert abs(time - true - 0.002).max() < 0.002
    np.testing.assert_allclose(np.diff(time), 0.01, atol=4e-6)


def test_without_steering_the_steps_are_exact_and_a_reboot_is_bridged():
    true = np.r_[0:300, 500:800] / 100
    device = np.r_[7000:7300, 30:330] / 100
    time = mapped(HostClock(steered=False), device, true)
    np.testing.assert_allclose(np.delete(np.diff(time), 299), 0.01, atol=1e-9)
    assert abs(time - true).max() < 0.01


@pytest.mark.parametrize("error", [-900, 900])
def test_one_damaged_stamp_moves_no_other(error):
    true = np.arange(300) / 100
    time = mapped(HostClock(steered=False), true + error * (np.arange(300) == 123), true)
    assert np.ptp(np.delete(time - true, 123)) < 1e-9 and abs(time - true)[123] < 0.1
