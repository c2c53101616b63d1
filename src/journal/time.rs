//! The time of a record.

use std::time::{Duration, SystemTime};

const SECONDS_A_DAY: u64 = 86_400;

pub(crate) fn time_now() -> String {
    timestamp(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// RFC 3339, in UTC, to the millisecond.
pub(crate) fn timestamp(since_epoch: Duration) -> String {
    let seconds = since_epoch.as_secs();
    let date = date(seconds / SECONDS_A_DAY);

    let hour = seconds / 3600 % 24;
    let minute = seconds / 60 % 60;
    let second = seconds % 60;
    let millisecond = since_epoch.subsec_millis();
    format!("{date}T{hour:02}:{minute:02}:{second:02}.{millisecond:03}Z")
}

fn date(days_since_epoch: u64) -> String {
    let mut days_left = days_since_epoch;

    let mut year = 1970;
    while days_left >= days_in_year(year) {
        days_left -= days_in_year(year);
        year += 1;
    }

    let mut month = 1;
    while days_left >= days_in_month(year, month) {
        days_left -= days_in_month(year, month);
        month += 1;
    }

    format!("{year}-{month:02}-{:02}", days_left + 1)
}

fn is_leap_year(year: u64) -> bool {
    year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))
}

fn days_in_year(year: u64) -> u64 {
    if is_leap_year(year) { 366 } else { 365 }
}

fn days_in_month(year: u64, month: u64) -> u64 {
    match month {
        2 if is_leap_year(year) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_know_leap_days_and_the_ends_of_years() {
        for (milliseconds, expected) in [
            (0, "1970-01-01T00:00:00.000Z"),
            (951_782_400_000, "2000-02-29T00:00:00.000Z"),
            (1_709_251_199_007, "2024-02-29T23:59:59.007Z"),
            (1_735_689_599_999, "2024-12-31T23:59:59.999Z"),
            (1_735_689_600_000, "2025-01-01T00:00:00.000Z"),
            (4_107_542_400_000, "2100-03-01T00:00:00.000Z"),
        ] {
            assert_eq!(timestamp(Duration::from_millis(milliseconds)), expected);
        }
    }
}
