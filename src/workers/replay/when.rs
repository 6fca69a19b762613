//! A time as someone on call types it.

use std::{str::FromStr, time::Duration};

use jiff::{Timestamp, ZonedDateTime, civil, tz::TimeZone};

use crate::units;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Exactly(Timestamp),
    Ago(Duration),
    /// On the local clock.
    Local(civil::DateTime),
    TimeOfDay(civil::Time),
    OnDay(Day, civil::Time),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Day {
    Today,
    Yesterday,
    /// The latest, which may be today.
    Last(civil::Weekday),
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("give a time such as 02:40, \"yesterday 02:40\", \"20m ago\", \"2026-12-25 02:40\" or 2026-12-25T02:40:00Z")]
pub struct NotATime;

impl FromStr for When {
    type Err = NotATime;

    fn from_str(text: &str) -> Result<Self, NotATime> {
        let text = text.to_lowercase().replace(',', " ");
        let mut words: Vec<_> = text.split_whitespace().filter(|&word| word != "at").collect();
        if let Some((index, day)) = words.iter().enumerate().find_map(|(index, word)| Some((index, day(word)?))) {
            words.remove(index);
            let time = if words.is_empty() { civil::Time::MIN } else { time_of_day(&words).ok_or(NotATime)? };
            return Ok(Self::OnDay(day, time));
        }
        let text = words.join(" ");
        if let Some(span) = text.strip_suffix("ago") {
            return units::parse_duration(span).map(Self::Ago).map_err(|_| NotATime);
        }
        if text == "now" {
            return Ok(Self::Ago(Duration::ZERO));
        }
        // As reports write it.
        let text = text.strip_suffix(" utc").map_or(text.clone(), |time| format!("{time}z"));
        let dated = text.parse().map(Self::Exactly).or_else(|_| text.parse().map(Self::Local));
        dated.ok().or(time_of_day(&words).map(Self::TimeOfDay)).ok_or(NotATime)
    }
}

fn day(word: &str) -> Option<Day> {
    const WEEK: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    match word {
        "today" => Some(Day::Today),
        "yesterday" => Some(Day::Yesterday),
        _ => {
            let mut week = civil::Weekday::Monday.cycle_forward().zip(WEEK);
            week.find(|(_, name)| word == *name || word == &name[..3]).map(|(weekday, _)| Day::Last(weekday))
        }
    }
}

fn time_of_day(words: &[&str]) -> Option<civil::Time> {
    let text = words.concat();
    ["%H:%M", "%H:%M:%S%.f", "%I%p", "%I:%M%p"].into_iter().find_map(|form| civil::Time::strptime(form, &text).ok())
}

impl When {
    /// A time of day is its latest occurrence in a recording from `start` to `end`, or else the nearest one.
    pub fn resolve(self, start: Timestamp, end: Timestamp, now: &ZonedDateTime) -> Timestamp {
        let zone = now.time_zone();
        match self {
            Self::Exactly(time) => time,
            Self::Ago(span) => now.timestamp().checked_sub(span).unwrap_or(Timestamp::MIN),
            Self::Local(time) => zone.to_timestamp(time).unwrap_or(Timestamp::MIN),
            Self::OnDay(day, time) => {
                let today = now.date();
                let days_back = match day {
                    Day::Today => 0,
                    Day::Yesterday => 1,
                    Day::Last(weekday) => today.weekday().since(weekday),
                };
                let date = today.saturating_sub(jiff::Span::new().days(days_back));
                zone.to_timestamp(date.to_datetime(time)).unwrap_or(Timestamp::MIN)
            }
            Self::TimeOfDay(time) => {
                let last_day = zone.to_datetime(end).date();
                let days = [last_day.tomorrow().ok(), Some(last_day), last_day.yesterday().ok()];
                let times = days.into_iter().filter_map(|day| zone.to_timestamp(day?.to_datetime(time)).ok());
                times.min_by_key(|&time| time.duration_since(time.min(end).max(start)).abs()).unwrap_or(end)
            }
        }
    }
}

/// In a form that `--at` takes back.
pub fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In Berlin at 03:00 on 25 December, of a recording that ends at 02:50.
    fn resolved(text: &str, start: &str) -> String {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let [start, end, now] = [start, "2026-12-25T01:50:00Z", "2026-12-25T02:00:00Z"].map(|t| t.parse().unwrap());
        text.parse::<When>().unwrap().resolve(start, end, &ZonedDateTime::new(now, zone)).to_string()
    }

    #[test]
    fn every_spelling_gives_the_same_moment() {
        for text in [
            "02:40",
            "2:40",
            " 02:40:00 ",
            "02:40:00.000",
            "2:40 AM",
            "today 02:40",
            "Friday, 2:40am",
            "02:40 fri",
            "2026-12-25 01:40:00 UTC",
            "20m ago",
            "20 minutes AGO",
            "19m 60s  ago",
            "2026-12-25 02:40",
            "2026-12-25T02:40:00",
            "2026-12-25T01:40:00Z",
            "2026-12-25 03:40:00+02:00",
        ] {
            assert_eq!(resolved(text, "2026-12-20T00:00:00Z"), "2026-12-25T01:40:00Z", "{text}");
        }
    }

    #[test]
    fn a_time_of_day_is_the_latest_in_the_recording_or_else_the_nearest() {
        assert_eq!(resolved("23:10", "2026-12-20T00:00:00Z"), "2026-12-24T22:10:00Z");
        assert_eq!(resolved("02:55", "2026-12-20T00:00:00Z"), "2026-12-24T01:55:00Z");
        assert_eq!(resolved("02:55", "2026-12-25T01:00:00Z"), "2026-12-25T01:55:00Z");
        assert_eq!(resolved("01:30", "2026-12-25T01:00:00Z"), "2026-12-25T00:30:00Z");
    }

    #[test]
    fn a_named_day_is_counted_from_now_on_the_local_calendar() {
        let times = ["yesterday 02:10", "Yesterday at 11pm", "yesterday", "sat 02:10"];
        assert_eq!(
            times.map(|text| resolved(text, "2026-12-01T00:00:00Z")),
            ["2026-12-24T01:10:00Z", "2026-12-24T22:00:00Z", "2026-12-23T23:00:00Z", "2026-12-19T01:10:00Z"]
        );
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "ago", "20m", "25:00", "02", "-5m ago", "yesterday 25:00", "today monday", "2026-13-01 02:40"]
        {
            assert_eq!(text.parse::<When>(), Err(NotATime), "{text}");
        }
    }

    #[test]
    fn any_moment_of_the_last_day_comes_back_from_each_spelling() {
        let mut random = fastrand::Rng::with_seed(8);
        let now: Timestamp = "2026-12-25T02:00:00Z".parse().unwrap();
        for _ in 0..200 {
            let seconds = random.u64(600..86_400);
            let time = now.checked_sub(Duration::from_secs(seconds)).unwrap();
            let in_berlin = time.checked_add(Duration::from_hours(1)).unwrap();
            let [date, clock] = ["%F %T", "%T"].map(|form| in_berlin.strftime(form).to_string());
            for text in [time.to_string(), format!("{}m {}s ago", seconds / 60, seconds % 60), date, clock] {
                assert_eq!(resolved(&text, "2026-12-20T00:00:00Z"), time.to_string(), "{text}");
            }
        }
    }

    #[test]
    fn no_text_causes_a_panic() {
        let pieces = ["9999", "-", "0", "12", ":", "T", "Z", " ", "ago", "y", "99999999999", "m", ".", "é", "+"];
        let mut random = fastrand::Rng::with_seed(8);
        let texts = (0..20_000).map(|_| (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect());
        let now = ZonedDateTime::new(Timestamp::MAX, TimeZone::UTC);
        let times = texts.filter_map(|text: String| text.parse::<When>().ok());
        let resolved: Vec<_> = times.map(|when| when.resolve(Timestamp::MIN, Timestamp::MAX, &now)).collect();
        assert!(!resolved.is_empty());
    }
}
