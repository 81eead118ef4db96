from bench.report import record, table
from bench.results import Comparison, Ratio, Result
from bench.stats import Estimate, Series, percentile, ratio_of_medians


def series(*rounds: list[float]) -> Series:
    return Series(dict(enumerate(rounds)))


def test_a_median_is_of_all_samples_and_its_spread_is_over_rounds() -> None:
    assert series([1, 2, 900], [3, 4, 5]).median() == Estimate(3.5, low=2, high=4)


def test_a_percentile_is_a_sample_that_was_seen() -> None:
    assert percentile(range(20, 0, -1), 95) == 19
    assert percentile([1, 2, 3], 95) == 3
    assert percentile([7], 50) == 7


def test_a_round_that_is_slow_for_everyone_does_not_widen_a_ratio() -> None:
    assert ratio_of_medians(series([10], [50], [12]), series([5], [25], [4])) == Estimate(2.4, low=2, high=3)


def test_only_faster_puts_the_baseline_on_top() -> None:
    def ratio(reading: Ratio) -> Estimate | None:
        return Result("start", "ms", series([2]), Comparison("other", series([8]), reading)).ratio

    assert ratio(Ratio.FASTER) == Estimate(4, 4, 4)
    assert ratio(Ratio.AS_LONG) == Estimate(0.25, 0.25, 0.25)


def test_a_ratio_may_equal_its_target_but_a_limit_must_be_undercut() -> None:
    def rate(value: float) -> Result:
        return Result("rate", "req/s", series([value]), Comparison("other", series([10]), Ratio.AS_MANY, 2))

    assert (rate(20).is_met, rate(19.9).is_met) == (True, False)
    assert Result("memory", "MiB", series([40]), under=40).is_met is False
    assert Result("memory", "MiB", series([40])).is_met is None


def test_a_missed_target_shows_in_the_table_and_in_the_json() -> None:
    result = Result(
        "start", "ms", series([4], [6]), Comparison("other", series([200], [240]), Ratio.FASTER, 75)
    )
    cells = [cell.strip() for cell in table([result]).splitlines()[-1].strip("|").split("|")]
    assert cells == ["start", "5.00 ms", "other 220 ms", "44.0x faster", "40.0-50.0x", "75x: MISSED"]
    assert record(result)["target"] == {"ratio_at_least": 75, "met": False}


def test_a_ratio_can_have_an_upper_target() -> None:
    def start(value: float) -> Result:
        return Result(
            "start", "ms", series([value]), Comparison("other", series([2]), Ratio.AS_LONG, at_most=1.5)
        )

    assert record(start(3))["target"] == {"ratio_at_most": 1.5, "met": True}
    assert table([start(3.1)]).endswith("| at most 1.5x: MISSED |")
