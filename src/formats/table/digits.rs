//! New numbers spelt like the others in their column, with no more digits and no fewer.

use std::io::Write;

use crate::formats::Decimal;

/// Whole numbers are exact in an `f64` up to here, and powers of ten up to this exponent.
const EXACT: f64 = (1u64 << 53) as f64;
const EXACT_POWER: i32 = 22;

/// What the cells of a column have in common.
#[derive(Clone, Copy, Default)]
pub struct Style {
    /// The fewest and the most decimals of the cells that have no exponent.
    plain: Option<(i32, i32)>,
    /// Of the cells that have one: the most decimals before it, the finest place, and its letter.
    scientific: Option<(i32, i32, u8)>,
}

fn mark(decimal: Decimal) -> u8 {
    if decimal == Decimal::Comma {
        b','
    } else {
        b'.'
    }
}

impl Style {
    pub fn learn(&mut self, cell: &[u8], decimal: Decimal) {
        if !cell.iter().any(u8::is_ascii_digit) {
            return;
        }
        let letter = cell.iter().position(|byte| matches!(byte, b'e' | b'E'));
        let digits = &cell[..letter.unwrap_or(cell.len())];
        let decimals = digits.iter().rev().position(|&byte| byte == mark(decimal));
        let decimals = decimals.unwrap_or(0) as i32;
        if let Some(at) = letter {
            let exponent = fast_float2::parse(&cell[at + 1..]).map_or(0, |power: f64| power as i16);
            let place = decimals - i32::from(exponent);
            let (most, finest, _) = self.scientific.unwrap_or((decimals, place, 0));
            self.scientific = Some((most.max(decimals), finest.max(place), cell[at]));
        } else {
            let (fewest, most) = self.plain.unwrap_or((decimals, decimals));
            self.plain = Some((fewest.min(decimals), most.max(decimals)));
        }
    }

    /// Fills `text`, which is empty, with `value`.
    pub fn write(self, value: f64, decimal: Decimal, text: &mut Vec<u8>) {
        match (self.plain, self.scientific) {
            (Some((fewest, most)), None) => fixed(value, fewest, most, text),
            (Some((fewest, most)), Some((_, finest, _))) => {
                fixed(value, fewest, most.max(finest), text);
            }
            (None, scientific) => {
                let (decimals, _, letter) = scientific.unwrap_or((0, 0, b'e'));
                let spelt = format!("{value:.0$e}", decimals as usize);
                let (digits, exponent) = spelt.split_once('e').expect("there is an exponent");
                let exponent: i32 = exponent.parse().expect("the exponent is a number");
                write!(text, "{digits}{}{exponent:+03}", char::from(letter)).expect("it is memory");
            }
        }
        if let Some(point) = text.iter_mut().find(|byte| **byte == b'.') {
            *point = mark(decimal);
        }
    }
}

/// Appends `value` rounded to `most` decimals, without the zeros that follow the `fewest`.
fn fixed(value: f64, fewest: i32, most: i32, text: &mut Vec<u8>) {
    let steps = (value * 10f64.powi(most)).round();
    if most > EXACT_POWER || steps.abs() >= EXACT {
        return text.extend_from_slice(zmij::Buffer::new().format(value).as_bytes());
    }
    // The digits come last first.
    let (mut rest, mut place) = (steps.abs() as u64, most);
    while place > fewest && rest.is_multiple_of(10) {
        (rest, place) = (rest / 10, place - 1);
    }
    while rest > 0 || place >= 0 {
        text.push(b'0' + (rest % 10) as u8);
        if place == 1 {
            text.push(b'.');
        }
        (rest, place) = (rest / 10, place - 1);
    }
    text.extend((steps < 0.0).then_some(b'-'));
    text.reverse();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_spelt_like_its_column() {
        let cases: [(&[&str], f64, &str); 7] = [
            (&["1.250", "-3.000"], -0.0499, "-0.050"),
            (&["1.25", "3", "NaN"], 7.101, "7.1"),
            (&["12", "-7"], -0.4, "0"),
            (&["12", "-7"], 1199.6, "1200"),
            (&["1.50E+02"], 0.012_345, "1.23E-02"),
            (&["0.25", "1.5e-05"], 0.123_456_78, "0.123457"),
            (&["0.12345678901234568"], 1234.5, "1234.5"),
        ];
        for (cells, value, expected) in cases {
            let (mut style, mut text) = (Style::default(), Vec::new());
            cells
                .iter()
                .for_each(|cell| style.learn(cell.as_bytes(), Decimal::Point));
            style.write(value, Decimal::Point, &mut text);
            assert_eq!(String::from_utf8(text).unwrap(), expected);
        }
    }
}
