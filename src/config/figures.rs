//! A site's figures for one level of the machine, from which collectives predict their times.

use super::value::{Value, items, one_of};

const PICOS_PER_SECOND: u128 = 1_000_000_000_000;

/// Times in picoseconds. `None` leaves the library's own figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub latency: Option<u64>,
    pub overhead: Option<u64>,
    /// What a byte takes, which is never 0.
    pub per_byte: Option<u64>,
}

/// A decimal number times its unit, which must be among `units`.
fn quantity(text: &str, units: &[(&str, u128)]) -> Option<u128> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = u128::from(format!("{whole}{fraction}").parse::<u64>().ok()?);
    Some(digits * one_of(unit.trim(), units)? / 10u128.checked_pow(fraction.len() as u32)?)
}

fn time(text: &str) -> Option<u64> {
    quantity(text, &[("ns", 1000), ("us", 1_000_000), ("ms", 1_000_000_000)])?.try_into().ok()
}

fn time_per_byte(text: &str) -> Option<u64> {
    let units = [("mbit", 125_000), ("gbit", 125_000_000), ("mbyte", 1_000_000), ("gbyte", 1_000_000_000)];
    Some((PICOS_PER_SECOND.checked_div(quantity(text, &units)?)? as u64).max(1))
}

impl Value for Figures {
    const ACCEPTS: &str = "auto, or some of latency:TIME,overhead:TIME,bandwidth:RATE, with times in ns, us or ms and \
        the rate in Mbit, Gbit, MByte or GByte a second";

    fn parse(text: &str) -> Option<Self> {
        let mut figures = Self::default();
        if text.eq_ignore_ascii_case("auto") {
            return Some(figures);
        }
        for item in items(text) {
            let (key, value) = item.split_once(':')?;
            match &*key.trim().to_lowercase() {
                "latency" => figures.latency = Some(time(value.trim())?),
                "overhead" => figures.overhead = Some(time(value.trim())?),
                "bandwidth" => figures.per_byte = Some(time_per_byte(value.trim())?),
                _ => return None,
            }
        }
        Some(figures)
    }
}

#[test]
fn figures_have_units_and_may_be_left_out() {
    let all = Figures { latency: Some(1_500_000), overhead: Some(300_000), per_byte: Some(80) };
    assert_eq!(Figures::parse("latency:1.5us, overhead: 300 ns,Bandwidth:100Gbit"), Some(all));
    assert_eq!(Figures::parse("bandwidth:2.5GByte"), Some(Figures { per_byte: Some(400), ..Figures::default() }));
    assert_eq!(Figures::parse("bandwidth:99999GByte").and_then(|figures| figures.per_byte), Some(1));
    assert_eq!(Figures::parse("Auto"), Some(Figures::default()));
    let wrong = [
        "latency:2",
        "latency:us",
        "latency:1.2.3us",
        "bandwidth:0Mbit",
        "speed:1Gbit",
        "2us",
        "latency:99999999999ms",
    ];
    assert_eq!(wrong.map(Figures::parse), [None; 7]);
}
