use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An amount such as `250m`, `128Mi` or `1e3`: never negative, rounded up to a thousandth, and
/// capped at what 64 bits of thousandths hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "Value")]
pub(crate) struct Quantity {
    pub thousandths: u64,
}

impl Quantity {
    pub fn units(self) -> u64 {
        self.thousandths.div_ceil(1000)
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('+').unwrap_or(text);
        let digits_end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
        let (number, suffix) = text.split_at(digits_end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let (factor, exponent) = scale(suffix)?;

        let amount = digits.saturating_mul(factor);
        let exponent = exponent.saturating_add(3).saturating_sub(fraction.len().try_into().ok()?);
        let power = 10_u128.saturating_pow(exponent.unsigned_abs());
        let thousandths = if exponent < 0 { amount.div_ceil(power) } else { amount.saturating_mul(power) };
        Some(Self { thousandths: thousandths.try_into().unwrap_or(u64::MAX) })
    }
}

/// `None` if it is no quantity.
pub fn thousandths(value: &Value) -> Option<u64> {
    Quantity::try_from(value.clone()).ok().map(|it| it.thousandths)
}

/// A suffix as a factor and a power of ten.
fn scale(suffix: &str) -> Option<(u128, i32)> {
    const BINARY: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL_FROM_NANO: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    if let Some(index) = BINARY.iter().position(|name| *name == suffix) {
        return Some((1 << (10 * index), 0));
    }
    match DECIMAL_FROM_NANO.iter().position(|name| *name == suffix) {
        Some(index) => Some((1, 3 * index as i32 - 9)),
        None => Some((1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

impl TryFrom<Value> for Quantity {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let quantity = match value {
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        };
        quantity.ok_or("not a quantity")
    }
}

impl From<Quantity> for String {
    fn from(quantity: Quantity) -> Self {
        match quantity.thousandths % 1000 {
            0 => quantity.units().to_string(),
            _ => format!("{}m", quantity.thousandths),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_read_and_survives_being_written() {
        for (text, thousandths) in [
            ("0", 0),
            ("250m", 250),
            ("+.5", 500),
            ("2.", 2000),
            ("1M", 1_000_000_000),
            ("1.5Ki", 1_536_000),
            ("128Mi", 134_217_728_000),
            ("1e3", 1_000_000),
            ("1E-3", 1),
            ("1n", 1),
            ("1e-2000000000", 1),
            ("1E", u64::MAX),
            ("9e2147483647", u64::MAX),
        ] {
            assert_eq!(Quantity::parse(text), Some(Quantity { thousandths }), "{text}");
            assert_eq!(Quantity::parse(&String::from(Quantity { thousandths })), Quantity::parse(text));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", ".", "-1", "Mi", "1K", "1MB", "1mi", "1.2.3", "1e", "1 Gi", "1é"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
