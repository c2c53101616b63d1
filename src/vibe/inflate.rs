//! A zlib decompressor (RFC 1950 and 1951) with a cap on its output. Small, not fast.

use InflateError::{Corrupt, TooLarge};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InflateError {
    Corrupt,
    TooLarge,
}

type Result<T> = std::result::Result<T, InflateError>;

// The header, RFC 1950 section 2.2.
const METHOD_DEFLATE: usize = 8;
/// It stands for a window of 32 KiB.
const MAX_WINDOW_CODE: usize = 7;
const FLAG_PRESET_DICTIONARY: usize = 0x20;
const HEADER_CHECK_DIVISOR: usize = 31;
const ADLER_MODULUS: u32 = 65_521;

// The kinds of block, RFC 1951 section 3.2.3.
const STORED_BLOCK: usize = 0;
const FIXED_CODES_BLOCK: usize = 1;
const DYNAMIC_CODES_BLOCK: usize = 2;

const MAX_CODE_BITS: usize = 15;
/// Symbols below this are bytes, and those above it are lengths.
const END_OF_BLOCK: usize = 256;
const FIRST_LENGTH_SYMBOL: usize = 257;

// The tables of section 3.2.5: the least value of each symbol, and how many bits are added to it.
const LENGTH_BASES: [u16; 29] = [
    3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 15, 17, 19, 23, 27, 31, 35, 43, 51, 59, 67, 83, 99, 115, 131,
    163, 195, 227, 258,
];
const LENGTH_EXTRA_BITS: [u8; 29] = [
    0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 5, 0,
];
const DISTANCE_BASES: [u16; 30] = [
    1, 2, 3, 4, 5, 7, 9, 13, 17, 25, 33, 49, 65, 97, 129, 193, 257, 385, 513, 769, 1025, 1537,
    2049, 3073, 4097, 6145, 8193, 12289, 16385, 24577,
];
const DISTANCE_EXTRA_BITS: [u8; 30] = [
    0, 0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13,
    13,
];

// How a block writes down its own codes, section 3.2.7.
const CODE_LENGTH_ORDER: [usize; 19] = [
    16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15,
];
const REPEAT_PREVIOUS: usize = 16;
const FEW_ZEROS: usize = 17;
const MANY_ZEROS: usize = 18;

/// Unpacks one whole zlib stream, with nothing after it, to `max_bytes` at most.
pub(crate) fn inflate(packed: &[u8], max_bytes: usize) -> Result<Vec<u8>> {
    let mut bits = Bits::new(packed);
    check_header(&mut bits)?;

    // Built once, or a stream of empty blocks would cost far more time than it has bytes.
    let fixed_codes = BlockCodes::fixed()?;
    let mut output = Vec::new();
    loop {
        let is_last = bits.take(1)? == 1;
        match bits.take(2)? {
            STORED_BLOCK => output.extend_from_slice(stored_block(&mut bits)?),
            FIXED_CODES_BLOCK => coded_block(&mut bits, &fixed_codes, &mut output, max_bytes)?,
            DYNAMIC_CODES_BLOCK => {
                let codes = BlockCodes::read(&mut bits)?;
                coded_block(&mut bits, &codes, &mut output, max_bytes)?;
            }
            _ => return Err(Corrupt),
        }

        if output.len() > max_bytes {
            return Err(TooLarge);
        }
        if is_last {
            break;
        }
    }

    bits.skip_to_byte();
    if bits.rest() != adler32(&output).to_be_bytes() {
        return Err(Corrupt);
    }
    Ok(output)
}

fn check_header(bits: &mut Bits) -> Result<()> {
    let format = bits.take(8)?;
    let flags = bits.take(8)?;

    let is_deflate = format % 16 == METHOD_DEFLATE && format / 16 <= MAX_WINDOW_CODE;
    let needs_dictionary = flags & FLAG_PRESET_DICTIONARY != 0;
    let is_intact = (format * 256 + flags).is_multiple_of(HEADER_CHECK_DIVISOR);
    if !is_deflate || needs_dictionary || !is_intact {
        return Err(Corrupt);
    }
    Ok(())
}

fn adler32(bytes: &[u8]) -> u32 {
    let mut sum = 1;
    let mut sum_of_sums = 0;
    for &byte in bytes {
        sum = (sum + u32::from(byte)) % ADLER_MODULUS;
        sum_of_sums = (sum_of_sums + sum) % ADLER_MODULUS;
    }
    (sum_of_sums << 16) + sum
}

fn stored_block<'a>(bits: &mut Bits<'a>) -> Result<&'a [u8]> {
    bits.skip_to_byte();
    let length = bits.take(16)?;
    let complement = bits.take(16)?;
    if complement != length ^ 0xFFFF {
        return Err(Corrupt);
    }
    bits.take_bytes(length)
}

fn coded_block(
    bits: &mut Bits,
    codes: &BlockCodes,
    output: &mut Vec<u8>,
    max_bytes: usize,
) -> Result<()> {
    // One symbol adds 258 bytes at most, so the cap is never passed by more than that.
    while output.len() <= max_bytes {
        match codes.literals.read_symbol(bits)? {
            byte @ 0..END_OF_BLOCK => output.push(byte as u8),
            END_OF_BLOCK => return Ok(()),
            symbol => {
                let index = symbol - FIRST_LENGTH_SYMBOL;
                let length = table_value(&LENGTH_BASES, &LENGTH_EXTRA_BITS, index, bits)?;

                let index = codes.distances.read_symbol(bits)?;
                let distance = table_value(&DISTANCE_BASES, &DISTANCE_EXTRA_BITS, index, bits)?;
                repeat_earlier(output, distance, length)?;
            }
        }
    }
    Err(TooLarge)
}

fn table_value(bases: &[u16], extra_bits: &[u8], index: usize, bits: &mut Bits) -> Result<usize> {
    let base = *bases.get(index).ok_or(Corrupt)?;
    let extra = *extra_bits.get(index).ok_or(Corrupt)?;
    Ok(usize::from(base) + bits.take(extra.into())?)
}

fn repeat_earlier(output: &mut Vec<u8>, distance: usize, length: usize) -> Result<()> {
    let start = output.len().checked_sub(distance).ok_or(Corrupt)?;

    // Byte by byte, because the copy may run on into what it has just written.
    for position in start..start + length {
        output.push(output[position]);
    }
    Ok(())
}

/// The input, read bit by bit.
struct Bits<'a> {
    bytes: &'a [u8],
    /// In bits.
    position: usize,
}

impl<'a> Bits<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// The next `count` bits, the first of them lowest.
    fn take(&mut self, count: usize) -> Result<usize> {
        let mut value = 0;
        for place in 0..count {
            let byte = self.bytes.get(self.position / 8).ok_or(Corrupt)?;
            let bit = (byte >> (self.position % 8)) & 1;
            value += usize::from(bit) << place;
            self.position += 1;
        }
        Ok(value)
    }

    fn skip_to_byte(&mut self) {
        self.position = self.position.next_multiple_of(8);
    }

    /// Like [`rest`](Self::rest), it is for use at the start of a byte.
    fn take_bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        let taken = self.rest().get(..count).ok_or(Corrupt)?;
        self.position += 8 * count;
        Ok(taken)
    }

    fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position / 8..).unwrap_or_default()
    }
}

/// A canonical Huffman code.
struct Code {
    /// How many codes there are of one bit, of two bits, and so on.
    counts: Vec<usize>,
    /// The symbols, in the order of their codes.
    symbols: Vec<usize>,
}

impl Code {
    /// `lengths` has the number of bits of each symbol's code, or 0 if the symbol is not used.
    fn new(lengths: &[usize]) -> Result<Self> {
        let mut counts = Vec::new();
        let mut symbols = Vec::new();
        let mut free_codes: usize = 1;

        for length in 1..=MAX_CODE_BITS {
            let mut count = 0;
            for (symbol, &its_length) in lengths.iter().enumerate() {
                if its_length == length {
                    symbols.push(symbol);
                    count += 1;
                }
            }
            counts.push(count);

            // One more bit doubles the codes that are left, and no more than those can be given.
            free_codes = (free_codes * 2).checked_sub(count).ok_or(Corrupt)?;
        }
        Ok(Self { counts, symbols })
    }

    fn read_symbol(&self, bits: &mut Bits) -> Result<usize> {
        // The place of the bits so far among the codes of their length.
        let mut rank = 0;
        let mut shorter_codes = 0;

        for &count in &self.counts {
            rank = rank * 2 + bits.take(1)?;
            if rank < count {
                return Ok(self.symbols[shorter_codes + rank]);
            }
            rank -= count;
            shorter_codes += count;
        }
        Err(Corrupt)
    }
}

/// The two codes in which a block is written.
struct BlockCodes {
    /// For bytes, lengths and the block's end.
    literals: Code,
    distances: Code,
}

impl BlockCodes {
    /// Section 3.2.6.
    fn fixed() -> Result<Self> {
        let mut literal_lengths = [8; 288];
        literal_lengths[144..256].fill(9);
        literal_lengths[256..280].fill(7);

        Ok(Self {
            literals: Code::new(&literal_lengths)?,
            distances: Code::new(&[5; 30])?,
        })
    }

    /// Section 3.2.7. The lengths of both codes are themselves written in a third.
    fn read(bits: &mut Bits) -> Result<Self> {
        let literal_count = bits.take(5)? + 257;
        let distance_count = bits.take(5)? + 1;
        let length_code = read_length_code(bits)?;

        let lengths = read_lengths(bits, &length_code, literal_count + distance_count)?;
        let (literal_lengths, distance_lengths) = lengths.split_at(literal_count);
        Ok(Self {
            literals: Code::new(literal_lengths)?,
            distances: Code::new(distance_lengths)?,
        })
    }
}

fn read_length_code(bits: &mut Bits) -> Result<Code> {
    let given = bits.take(4)? + 4;

    let mut lengths = [0; CODE_LENGTH_ORDER.len()];
    for symbol in CODE_LENGTH_ORDER.into_iter().take(given) {
        lengths[symbol] = bits.take(3)?;
    }
    Code::new(&lengths)
}

/// Reads exactly `count` code lengths.
fn read_lengths(bits: &mut Bits, length_code: &Code, count: usize) -> Result<Vec<usize>> {
    let mut lengths = Vec::new();
    while lengths.len() < count {
        let (length, times) = match length_code.read_symbol(bits)? {
            REPEAT_PREVIOUS => (*lengths.last().ok_or(Corrupt)?, 3 + bits.take(2)?),
            FEW_ZEROS => (0, 3 + bits.take(3)?),
            MANY_ZEROS => (0, 11 + bits.take(7)?),
            length => (length, 1),
        };
        lengths.resize(lengths.len() + times, length);
    }

    // The last repeat ran past the end.
    if lengths.len() > count {
        return Err(Corrupt);
    }
    Ok(lengths)
}

#[cfg(test)]
mod tests;
