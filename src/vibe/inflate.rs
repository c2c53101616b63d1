//! A zlib decompressor (RFC 1950 and 1951) with a cap on its output. Small, not fast.

pub(super) const TOO_LARGE: &str = "it unpacks to more than the limit";
const CORRUPT: &str = "it is not valid zlib data";

type Result<T> = std::result::Result<T, &'static str>;

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Bits<'_> {
    /// The next `count` bits, the first of them lowest.
    fn take(&mut self, count: usize) -> Result<usize> {
        let mut value = 0;
        for place in 0..count {
            value |= usize::from(self.bytes.get(self.at / 8).ok_or(CORRUPT)? >> (self.at % 8) & 1)
                << place;
            self.at += 1;
        }
        Ok(value)
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(8);
    }
}

/// A canonical Huffman code: how many codes each length has, and the symbols in code order.
struct Code {
    counts: [usize; 16],
    symbols: Vec<usize>,
}

impl Code {
    fn new(lengths: &[usize]) -> Result<Self> {
        let (mut counts, mut symbols, mut free) = ([0; 16], Vec::new(), 1usize);
        for (length, count) in counts.iter_mut().enumerate().skip(1) {
            let before = symbols.len();
            symbols.extend((0..lengths.len()).filter(|&symbol| lengths[symbol] == length));
            *count = symbols.len() - before;
            free = (free * 2).checked_sub(*count).ok_or(CORRUPT)?;
        }
        Ok(Self { counts, symbols })
    }

    fn read(&self, bits: &mut Bits) -> Result<usize> {
        // `rank` is the place of the bits so far among the codes of their length.
        let (mut rank, mut shorter) = (0, 0);
        for &count in &self.counts[1..] {
            rank = rank * 2 + bits.take(1)?;
            if rank < count {
                return Ok(self.symbols[shorter + rank]);
            }
            (rank, shorter) = (rank - count, shorter + count);
        }
        Err(CORRUPT)
    }
}

fn fixed_codes() -> Result<(Code, Code)> {
    Ok((
        Code::new(&[&[8; 144][..], &[9; 112], &[7; 24], &[8; 8]].concat())?,
        Code::new(&[5; 30])?,
    ))
}

fn dynamic_codes(bits: &mut Bits) -> Result<(Code, Code)> {
    let (literals, distances, given) = (bits.take(5)? + 257, bits.take(5)? + 1, bits.take(4)? + 4);
    let mut lengths = [0; 19];
    for symbol in [
        16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
    ]
    .into_iter()
    .take(given)
    {
        lengths[symbol] = bits.take(3)?;
    }
    let (code, mut lengths) = (Code::new(&lengths)?, Vec::new());
    while lengths.len() < literals + distances {
        let (length, times) = match code.read(bits)? {
            16 => (*lengths.last().ok_or(CORRUPT)?, 3 + bits.take(2)?),
            17 => (0, 3 + bits.take(3)?),
            18 => (0, 11 + bits.take(7)?),
            length => (length, 1),
        };
        lengths.resize(lengths.len() + times, length);
    }
    if lengths.len() != literals + distances {
        return Err(CORRUPT);
    }
    Ok((
        Code::new(&lengths[..literals])?,
        Code::new(&lengths[literals..])?,
    ))
}

/// Lengths and distances come in groups of `group` symbols, each with one extra bit more.
fn ranged(symbol: usize, group: usize, bits: &mut Bits) -> Result<usize> {
    let extra = (symbol / group).saturating_sub(1);
    Ok(if extra == 0 {
        symbol
    } else {
        ((group + symbol % group) << extra) + bits.take(extra)?
    })
}

fn coded_block(
    bits: &mut Bits,
    (literals, distances): &(Code, Code),
    out: &mut Vec<u8>,
    most: usize,
) -> Result<()> {
    while out.len() <= most {
        let length = match literals.read(bits)? {
            byte @ 0..256 => {
                out.push(byte as u8);
                continue;
            }
            256 => return Ok(()),
            symbol @ 257..285 => 3 + ranged(symbol - 257, 4, bits)?,
            285 => 258,
            _ => return Err(CORRUPT),
        };
        let symbol = Some(distances.read(bits)?)
            .filter(|&symbol| symbol < 30)
            .ok_or(CORRUPT)?;
        let from = out
            .len()
            .checked_sub(1 + ranged(symbol, 2, bits)?)
            .ok_or(CORRUPT)?;
        (from..from + length).for_each(|at| out.push(out[at]));
    }
    Ok(())
}

pub(crate) fn inflate(bytes: &[u8], most: usize) -> Result<Vec<u8>> {
    let (mut bits, mut out, fixed) = (Bits { bytes, at: 0 }, Vec::new(), fixed_codes()?);
    let (method, flags) = (bits.take(8)?, bits.take(8)?);
    if method & 15 != 8 || method >> 4 > 7 || flags & 32 != 0 || (method * 256 + flags) % 31 != 0 {
        return Err(CORRUPT);
    }
    loop {
        let last = bits.take(1)? == 1;
        match bits.take(2)? {
            0 => {
                bits.align();
                let length = bits.take(16)?;
                if bits.take(16)? != length ^ 0xFFFF {
                    return Err(CORRUPT);
                }
                out.extend(
                    bytes
                        .get(bits.at / 8..bits.at / 8 + length)
                        .ok_or(CORRUPT)?,
                );
                bits.at += 8 * length;
            }
            1 => coded_block(&mut bits, &fixed, &mut out, most)?,
            2 => {
                let codes = dynamic_codes(&mut bits)?;
                coded_block(&mut bits, &codes, &mut out, most)?;
            }
            _ => return Err(CORRUPT),
        }
        if out.len() > most {
            return Err(TOO_LARGE);
        } else if last {
            break;
        }
    }
    bits.align();
    let (low, high) = out.iter().fold((1, 0), |(low, high), &byte| {
        let low = (low + u32::from(byte)) % 65521;
        (low, (high + low) % 65521)
    });
    if bytes.get(bits.at / 8..) == Some(&(high << 16 | low).to_be_bytes()) {
        Ok(out)
    } else {
        Err(CORRUPT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::io::{Read, Write};

    fn deflate(data: &[u8], level: u32) -> Vec<u8> {
        let mut encoder =
            flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::new(level));
        encoder.write_all(data).unwrap();
        encoder.finish().unwrap()
    }

    /// Random runs, repeated near and far.
    fn data() -> impl Strategy<Value = Vec<u8>> {
        let runs = prop::collection::vec(
            (prop::collection::vec(any::<u8>(), 0..40), 1..40usize),
            0..40,
        );
        (runs, 1..3usize).prop_map(|(runs, times)| {
            runs.iter()
                .flat_map(|(run, count)| run.repeat(*count))
                .collect::<Vec<_>>()
                .repeat(times)
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn undoes_zlib_within_its_cap(data in data(), level in 0..10u32) {
            let packed = deflate(&data, level);
            prop_assert!(data.is_empty() || inflate(&packed, data.len() - 1) == Err(TOO_LARGE));
            prop_assert_eq!(inflate(&packed, data.len()), Ok(data));
        }

        #[test]
        fn accepts_of_damaged_data_only_what_zlib_reads_the_same(data in data(), at: prop::sample::Index, flip in 1..=255u8) {
            let mut packed = deflate(&data, 6);
            *at.get_mut(&mut packed) ^= flip;
            if let Ok(ours) = inflate(&packed, 1 << 20) {
                let mut theirs = Vec::new();
                prop_assert!(flate2::read::ZlibDecoder::new(&packed[..]).read_to_end(&mut theirs).is_err() || ours == theirs);
                prop_assert_eq!(ours, data);
            }
        }
    }
}
