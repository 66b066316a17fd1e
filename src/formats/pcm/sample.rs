//! The types that a binary sample can have.

/// The type of a sample. Integers carry their size in bytes, from 1 to 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are those of the encodings")]
pub enum Sample {
    Signed(usize),
    Unsigned(usize),
    /// 24 bits in the low end of four bytes.
    Low24,
    F16,
    F32,
    F64,
    ALaw,
    MuLaw,
}

impl Sample {
    #[inline(always)]
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes,
            Self::Low24 | Self::F32 => 4,
            Self::F16 => 2,
            Self::F64 => 8,
            Self::ALaw | Self::MuLaw => 1,
        }
    }

    /// The stored number that stands for 1 in audio.
    #[inline(always)]
    pub(crate) fn full_scale(self) -> f64 {
        let bytes = match self {
            Self::F16 | Self::F32 | Self::F64 => return 1.0,
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes,
            Self::Low24 => 3,
            Self::ALaw | Self::MuLaw => 2,
        };
        (1u64 << (8 * bytes - 1)) as f64
    }

    /// The number that `bytes` hold. G.711 codes expand to 16-bit integers.
    #[inline(always)]
    pub(crate) fn read(self, bytes: &[u8], big_endian: bool) -> f64 {
        let append = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
        let word = if big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rfold(0, append)
        };
        let spare = 64 - 8 * bytes.len();
        match self {
            Self::Signed(_) => ((word << spare) as i64 >> spare) as f64,
            Self::Unsigned(_) => word as f64,
            Self::Low24 => ((word << 40) as i64 >> 40) as f64,
            Self::F16 => expand_half(word as u16),
            Self::F32 => f32::from_bits(word as u32).into(),
            Self::F64 => f64::from_bits(word),
            Self::ALaw => expand_a_law(word as u8).into(),
            Self::MuLaw => expand_mu_law(word as u8).into(),
        }
    }
}

/// IEEE 754 half precision: a sign, five bits of exponent and ten of fraction.
fn expand_half(code: u16) -> f64 {
    let magnitude = match (i32::from(code >> 10 & 31), f64::from(code & 1023)) {
        (0, fraction) => fraction * 2f64.powi(-24),
        (31, 0.0) => f64::INFINITY,
        (31, _) => f64::NAN,
        (exponent, fraction) => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if code >> 15 == 0 {
        magnitude
    } else {
        -magnitude
    }
}

/// G.711: a sign, three bits of exponent and four of mantissa, with every other bit inverted.
fn expand_a_law(code: u8) -> i32 {
    let code = i32::from(code ^ 0x55);
    let step = (code & 15) * 16 + 8;
    let magnitude = match code >> 4 & 7 {
        0 => step,
        exponent => (step + 256) << (exponent - 1),
    };
    if code < 128 { -magnitude } else { magnitude }
}

/// G.711: the same fields with all bits inverted, and a bias of 132.
fn expand_mu_law(code: u8) -> i32 {
    let code = i32::from(!code);
    let magnitude = (((code & 15) * 8 + 132) << (code >> 4 & 7)) - 132;
    if code < 128 { magnitude } else { -magnitude }
}
