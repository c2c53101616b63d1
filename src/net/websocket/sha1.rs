//! SHA-1 (RFC 3174). The handshake needs it as a checksum. It is broken, and protects nothing here.

const BLOCK_BYTES: usize = 64;
const INITIAL_STATE: [u32; 5] = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0];

pub(super) fn sha1(message: &[u8]) -> Vec<u8> {
    let mut state = INITIAL_STATE;
    for block in padded(message).as_chunks().0 {
        compress(&mut state, block);
    }
    state.into_iter().flat_map(u32::to_be_bytes).collect()
}

/// A one bit, zeros, and the length in bits, up to the end of a block.
fn padded(message: &[u8]) -> Vec<u8> {
    let bit_length = (message.len() as u64).wrapping_mul(8).to_be_bytes();
    let total = (message.len() + 1 + bit_length.len()).next_multiple_of(BLOCK_BYTES);

    let mut padded = [message, &[0x80]].concat();
    padded.resize(total - bit_length.len(), 0);
    padded.extend(bit_length);
    padded
}

/// The letters are those of the standard.
fn compress(state: &mut [u32; 5], block: &[u8; BLOCK_BYTES]) {
    let mut w = [0; 80];
    for (word, bytes) in w.iter_mut().zip(block.as_chunks().0) {
        *word = u32::from_be_bytes(*bytes);
    }
    for t in 16..80 {
        w[t] = (w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16]).rotate_left(1);
    }

    let [mut a, mut b, mut c, mut d, mut e] = *state;
    for (t, word) in w.into_iter().enumerate() {
        let (f, k) = match t {
            0..20 => ((b & c) | (!b & d), 0x5a827999),
            20..40 => (b ^ c ^ d, 0x6ed9eba1),
            40..60 => ((b & c) | (b & d) | (c & d), 0x8f1bbcdc),
            _ => (b ^ c ^ d, 0xca62c1d6),
        };
        let sum = [f, e, k, word]
            .into_iter()
            .fold(a.rotate_left(5), u32::wrapping_add);
        [a, b, c, d, e] = [sum, a, b.rotate_left(30), c, d];
    }

    for (word, added) in state.iter_mut().zip([a, b, c, d, e]) {
        *word = word.wrapping_add(added);
    }
}
