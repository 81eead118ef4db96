"""The soak's rule tells a leak from warm-up and from peaks."""

import pytest

from soak.flatness import judge


def test_warm_up_and_peaks_are_not_growth():
    samples = [min(10 + minute, 20) + (50 if minute % 4 == 0 else 0) for minute in range(30)]
    assert judge("server MiB", samples).is_flat


@pytest.mark.parametrize(("per_minute", "is_flat"), [(0.19, True), (0.21, False)])
def test_a_steady_leak_is_growth_once_it_passes_the_allowance(per_minute, is_flat):
    assert judge("server MiB", [20 + minute * per_minute for minute in range(30)]).is_flat == is_flat


def test_too_short_a_run_is_not_called_flat():
    with pytest.raises(ValueError, match="too few"):
        judge("server threads", [1] * 11)
