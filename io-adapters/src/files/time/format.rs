//! A time format that the user names.

use std::str::FromStr;

use jiff::fmt::strtime;
use rhea_core::Error;

use super::Stated;
use super::epoch::{Number, SECOND};

/// How a file spells its times: a strftime format such as `%d.%m.%Y %H:%M`; `s`, `ms`, `us` or `ns`
/// since 1970; or `excel` for a spreadsheet's count of days.
#[derive(Clone, Debug)]
pub struct TimeFormat(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Strftime(String),
    /// A unit of 10 to this power of nanoseconds.
    Epoch(i32),
    Serial,
}

impl FromStr for TimeFormat {
    type Err = Error;

    fn from_str(format: &str) -> Result<Self, Error> {
        Ok(Self(match format {
            "s" | "%s" => Kind::Epoch(9),
            "ms" => Kind::Epoch(6),
            "us" => Kind::Epoch(3),
            "ns" => Kind::Epoch(0),
            "excel" => Kind::Serial,
            _ => {
                let example = jiff::Timestamp::UNIX_EPOCH.to_zoned(jiff::tz::TimeZone::UTC);
                let written = strtime::format(format, &example).map_err(|error| error.to_string());
                written.and_then(|text| strptime(format, &text)).map_err(|cause| {
                    Error::new(format!("`{format}` cannot read a date: {cause}")).help(
                        "give a format such as '%d.%m.%Y %H:%M:%S', or s, ms, us, ns or excel",
                    )
                })?;
                Kind::Strftime(format.into())
            }
        }))
    }
}

impl TimeFormat {
    pub(super) fn read(&self, text: &str) -> Result<Stated, String> {
        let number = || Number::parse(text).ok_or("it is not a number");
        match &self.0 {
            Kind::Strftime(format) => strptime(format, text)
                .map_err(|cause| format!("it does not fit `{format}`: {cause}")),
            Kind::Epoch(power) => Ok(Stated::instant(number()?.scaled(*power))),
            Kind::Serial => Ok(Stated {
                nanos: number()?.serial_millis().and_then(|it| it.checked_mul(SECOND / 1000)),
                offset: None,
            }),
        }
    }
}

fn strptime(format: &str, text: &str) -> Result<Stated, String> {
    let read = || -> Result<Stated, jiff::Error> {
        let time = strtime::parse(format, text)?;
        if time.iana_time_zone().is_some() || time.timestamp().is_some() {
            let instant =
                time.to_timestamp().or_else(|_| time.to_zoned().map(|it| it.timestamp()))?;
            return Ok(Stated::instant(instant.as_nanosecond().try_into().ok()));
        }
        let local = time.to_datetime()?.duration_since(jiff::civil::date(1970, 1, 1).into());
        let offset = time.offset().map(|offset| offset.seconds().into());
        Ok(Stated { nanos: local.as_nanos().try_into().ok(), offset })
    };
    read().map_err(|error| error.to_string())
}
