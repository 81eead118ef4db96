use super::*;

fn ticks(schedule: &str, after: &str, count: usize) -> Vec<String> {
    let schedule: Schedule = schedule.parse().unwrap();
    let all = std::iter::successors(Some(after.parse().unwrap()), |time| schedule.next_after(*time));
    all.skip(1).take(count).map(|time| time.strftime("%Y-%m-%d %H:%M:%S").to_string()).collect()
}

#[test]
fn each_form_ticks_when_it_should() {
    // A Wednesday.
    let after = "2025-01-15T10:20:30.5Z";
    for (schedule, expected) in [
        ("*/15 * * * *", ["2025-01-15 10:30:00", "2025-01-15 10:45:00"]),
        ("*/15 * * * * *", ["2025-01-15 10:20:45", "2025-01-15 10:21:00"]),
        ("50/5 0 9-17/4 ? * *", ["2025-01-15 13:00:50", "2025-01-15 13:00:55"]),
        (" 0  8 * * sat,SUN ", ["2025-01-18 08:00:00", "2025-01-19 08:00:00"]),
        ("0 0 1 Mar-Apr *", ["2025-03-01 00:00:00", "2025-04-01 00:00:00"]),
        ("0 0 29 2 *", ["2028-02-29 00:00:00", "2032-02-29 00:00:00"]),
        ("0 0 16 * MON", ["2025-01-16 00:00:00", "2025-01-20 00:00:00"]),
        ("0 0 */1 * MON", ["2025-01-20 00:00:00", "2025-01-27 00:00:00"]),
        ("0 0 */10 * MON", ["2025-01-20 00:00:00", "2025-01-21 00:00:00"]),
        ("@hourly", ["2025-01-15 11:00:00", "2025-01-15 12:00:00"]),
        ("@midnight", ["2025-01-16 00:00:00", "2025-01-17 00:00:00"]),
        ("@weekly", ["2025-01-19 00:00:00", "2025-01-26 00:00:00"]),
        ("@monthly", ["2025-02-01 00:00:00", "2025-03-01 00:00:00"]),
        ("@yearly", ["2026-01-01 00:00:00", "2027-01-01 00:00:00"]),
        ("@every 1m30.9s", ["2025-01-15 10:22:00", "2025-01-15 10:23:30"]),
        ("@every 10ms", ["2025-01-15 10:20:31", "2025-01-15 10:20:32"]),
        ("CRON_TZ=Asia/Kolkata 0 9 * * *", ["2025-01-16 03:30:00", "2025-01-17 03:30:00"]),
        ("TZ=Asia/Tokyo @daily", ["2025-01-15 15:00:00", "2025-01-16 15:00:00"]),
    ] {
        assert_eq!(ticks(schedule, after, 2), expected, "{schedule}");
    }
}

#[test]
fn a_skipped_time_has_no_tick_and_a_repeated_one_has_two() {
    let schedule = "CRON_TZ=Europe/Berlin 30 2 * * *";
    assert_eq!(ticks(schedule, "2025-03-29T12:00Z", 1), ["2025-03-31 00:30:00"]);
    assert_eq!(ticks(schedule, "2025-10-25T12:00Z", 2), ["2025-10-26 00:30:00", "2025-10-26 01:30:00"]);
    // There, that day began at one o'clock.
    assert_eq!(ticks("TZ=America/Sao_Paulo 0 1 4 11 *", "2018-11-01T00:00Z", 1), ["2018-11-04 03:00:00"]);
}

#[test]
fn a_date_that_does_not_exist_never_comes() {
    assert!(ticks("0 0 30 2 *", "2025-01-01T00:00Z", 1).is_empty());
    assert_eq!(ticks("0 0 29 2 *", "2096-03-01T00:00Z", 1), ["2104-02-29 00:00:00"]);
}

#[test]
fn a_mistake_is_named() {
    for (schedule, expected) in [
        ("* * * *", "and has 4"),
        ("0 0 0 * * * 2025", "and has 7"),
        ("CRON_TZ=UTC", "and has 0"),
        ("60 * * * *", "in the minute \"60\", \"60\" is not from 0 to 59"),
        ("0 0 * * 7", "\"7\" is not from 0 to 6, or SUN to SAT"),
        ("0 0 L * *", "in the day \"L\""),
        ("0 22-2 * * *", "22-2 runs backwards"),
        ("*/0 * * * *", "the step must be"),
        ("1/2/3 * * * *", "the step must be"),
        ("1-2-3 * * * *", "\"2-3\" is not from"),
        ("@reboot", "is not one of @yearly"),
        ("@every 1d", "such as 90s or 1h30m"),
        ("CRON_TZ=Mars/Olympus @daily", "is not a time zone"),
    ] {
        let error = schedule.parse::<Schedule>().unwrap_err();
        assert!(error.contains(expected), "{schedule}: {error}");
    }
}

#[test]
fn a_mistake_has_its_position() {
    for (schedule, position) in [
        ("0 25 * * *", 3),
        (" 0 0 1,2,32 * *", 10),
        ("* * *", 6),
        ("0 0 0 * * * 2025", 13),
        ("TZ=Märs @daily", 4),
        ("TZ=UTC  @often", 9),
        ("@every  soon", 9),
        ("TZ=UTC", 7),
    ] {
        let error = schedule.parse::<Schedule>().unwrap_err();
        assert!(error.starts_with(&format!("at character {position}: ")), "{schedule}: {error}");
    }
}

#[test]
fn an_interval_keeps_its_beat_whenever_it_is_asked() {
    let (schedule, at) =
        ("@every 10s".parse::<Schedule>().unwrap(), |it| Timestamp::from_second(it).unwrap());
    let ticks = [0, 103, 112, 113, 1000].map(|now| schedule.next_tick(at(103), at(now)).unwrap().as_second());
    assert_eq!(ticks, [113, 113, 113, 123, 1003]);
}
