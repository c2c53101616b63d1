//! SHA-256 and HMAC, for the journal's chain, and to know Vibe's scripts without carrying them.
//!
//! Section numbers and one-letter names are those of the standard, FIPS 180-4. HMAC is in RFC 2104.

pub(crate) const HEX_DIGITS: usize = 2 * DIGEST_BYTES;
/// A hash in lower-case hexadecimal.
pub(crate) type Hex = [u8; HEX_DIGITS];

const DIGEST_BYTES: usize = 32;
const BLOCK_BYTES: usize = 64;
/// The padding ends with the message's length in bits, in this many bytes.
const LENGTH_BYTES: usize = 8;

/// Section 5.3.3.
const INITIAL_STATE: [u32; 8] = [
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
];

/// Section 4.2.2.
const ROUND_CONSTANTS: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];

/// The message's hash, in lower-case hexadecimal.
pub(crate) fn hex(message: &[u8]) -> String {
    let mut hasher = Sha256::new();
    hasher.update(message);
    String::from_utf8_lossy(&hasher.finish_as_hex()).into_owned()
}

/// Hashes a message that comes in parts.
#[derive(Clone)]
pub(crate) struct Sha256 {
    state: [u32; 8],
    /// Begins with the bytes that have come since the last whole block.
    block: [u8; BLOCK_BYTES],
    /// The message's so far, in bytes.
    length: u64,
}

impl Sha256 {
    pub(crate) fn new() -> Self {
        Self {
            state: INITIAL_STATE,
            block: [0; BLOCK_BYTES],
            length: 0,
        }
    }

    pub(crate) fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let filled = self.bytes_in_block();
            let (part, rest) = bytes.split_at(bytes.len().min(BLOCK_BYTES - filled));
            self.block[filled..filled + part.len()].copy_from_slice(part);
            self.length += part.len() as u64;

            if self.bytes_in_block() == 0 {
                compress(&mut self.state, &self.block);
            }
            bytes = rest;
        }
    }

    pub(crate) fn finish_as_hex(self) -> Hex {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";

        let mut hex = [0; HEX_DIGITS];
        for (index, byte) in self.finish().into_iter().enumerate() {
            hex[2 * index] = DIGITS[usize::from(byte >> 4)];
            hex[2 * index + 1] = DIGITS[usize::from(byte & 0xf)];
        }
        hex
    }

    fn finish(mut self) -> [u8; DIGEST_BYTES] {
        // Section 5.1.1: a one bit, then zeros, then the length, which fill the last block.
        let bit_count = self.length.wrapping_mul(8);
        let used = self.bytes_in_block() + 1 + LENGTH_BYTES;
        let zeros = used.next_multiple_of(BLOCK_BYTES) - used;
        self.update(&[0x80]);
        self.update(&[0; BLOCK_BYTES][..zeros]);
        self.update(&bit_count.to_be_bytes());

        let mut digest = [0; DIGEST_BYTES];
        let (words, _) = digest.as_chunks_mut::<4>();
        for (bytes, word) in words.iter_mut().zip(self.state) {
            *bytes = word.to_be_bytes();
        }
        digest
    }

    fn bytes_in_block(&self) -> usize {
        (self.length % BLOCK_BYTES as u64) as usize
    }
}

/// HMAC-SHA-256 of a message that comes in parts. A clone saves hashing the key again.
#[derive(Clone)]
pub(crate) struct Hmac {
    inner: Sha256,
    outer: Sha256,
}

impl Hmac {
    const INNER_PAD: u8 = 0x36;
    const OUTER_PAD: u8 = 0x5c;

    pub(crate) fn new(key: &[u8]) -> Self {
        // The key is filled up to a block with zeros. One that is longer gives way to its hash.
        let mut block = [0; BLOCK_BYTES];
        if key.len() > BLOCK_BYTES {
            let mut hasher = Sha256::new();
            hasher.update(key);
            block[..DIGEST_BYTES].copy_from_slice(&hasher.finish());
        } else {
            block[..key.len()].copy_from_slice(key);
        }

        let mut inner = Sha256::new();
        inner.update(&block.map(|byte| byte ^ Self::INNER_PAD));
        let mut outer = Sha256::new();
        outer.update(&block.map(|byte| byte ^ Self::OUTER_PAD));
        Self { inner, outer }
    }

    pub(crate) fn update(&mut self, bytes: &[u8]) {
        self.inner.update(bytes);
    }

    pub(crate) fn finish_as_hex(mut self) -> Hex {
        self.outer.update(&self.inner.finish());
        self.outer.finish_as_hex()
    }
}

/// Section 6.2.2, step 1.
fn schedule(block: &[u8; BLOCK_BYTES]) -> [u32; 64] {
    let mut w = [0; 64];

    let (words, _) = block.as_chunks::<4>();
    for (t, word) in words.iter().enumerate() {
        w[t] = u32::from_be_bytes(*word);
    }

    for t in 16..64 {
        let sigma0 = w[t - 15].rotate_right(7) ^ w[t - 15].rotate_right(18) ^ (w[t - 15] >> 3);
        let sigma1 = w[t - 2].rotate_right(17) ^ w[t - 2].rotate_right(19) ^ (w[t - 2] >> 10);
        w[t] = sigma1
            .wrapping_add(w[t - 7])
            .wrapping_add(sigma0)
            .wrapping_add(w[t - 16]);
    }
    w
}

/// Section 6.2.2, steps 2 to 4.
fn compress(state: &mut [u32; 8], block: &[u8; BLOCK_BYTES]) {
    let w = schedule(block);
    let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = *state;

    for t in 0..64 {
        let sum1 = e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25);
        let choice = (e & f) ^ (!e & g);
        let t1 = h
            .wrapping_add(sum1)
            .wrapping_add(choice)
            .wrapping_add(ROUND_CONSTANTS[t])
            .wrapping_add(w[t]);

        let sum0 = a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22);
        let majority = (a & b) ^ (a & c) ^ (b & c);
        let t2 = sum0.wrapping_add(majority);

        h = g;
        g = f;
        f = e;
        e = d.wrapping_add(t1);
        d = c;
        c = b;
        b = a;
        a = t1.wrapping_add(t2);
    }

    for (word, addend) in state.iter_mut().zip([a, b, c, d, e, f, g, h]) {
        *word = word.wrapping_add(addend);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use hmac::{KeyInit, Mac};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use sha2::Digest;

    #[test]
    fn matches_the_standards_examples() {
        assert_eq!(
            hex(b"abc"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        );
        assert_eq!(
            hex(b"abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1"
        );
    }

    #[test]
    fn matches_the_standards_long_example_when_it_comes_in_parts() {
        let mut hasher = Sha256::new();
        for _ in 0..1000 {
            hasher.update(&[b'a'; 1000]);
        }
        assert_eq!(
            &hasher.finish_as_hex(),
            b"cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"
        );
    }

    /// Cases 1 to 4, 6 and 7 of RFC 4231. Case 5 is about a hash that is cut short.
    #[test]
    fn hmac_matches_the_standards_examples() {
        let counting: Vec<u8> = (1..=25).collect();
        let cases: [(&[u8], &[u8], &Hex); 6] = [
            (
                &[0x0b; 20],
                b"Hi There",
                b"b0344c61d8db38535ca8afceaf0bf12b881dc200c9833da726e9376c2e32cff7",
            ),
            (
                b"Jefe",
                b"what do ya want for nothing?",
                b"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843",
            ),
            (
                &[0xaa; 20],
                &[0xdd; 50],
                b"773ea91e36800e46854db8ebd09181a72959098b3ef8c122d9635514ced565fe",
            ),
            (
                &counting,
                &[0xcd; 50],
                b"82558a389a443c0ea4cc819899f2083a85f0faa3e578f8077a2e3ff46729665b",
            ),
            (
                &[0xaa; 131],
                b"Test Using Larger Than Block-Size Key - Hash Key First",
                b"60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54",
            ),
            (
                &[0xaa; 131],
                b"This is a test using a larger than block-size key and a larger than block-size \
                  data. The key needs to be hashed before being used by the HMAC algorithm.",
                b"9b09ffa71b942fcb27635fbcd5b0e944bfdc63644f0713938a7f51535c3a35e2",
            ),
        ];

        for (key, message, expected) in cases {
            let mut hasher = Hmac::new(key);
            hasher.update(message);
            assert_eq!(&hasher.finish_as_hex(), expected);
        }
    }

    fn spelt_out(digest: &[u8]) -> Vec<u8> {
        let digits: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        digits.into()
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn both_agree_with_rust_crypto_however_the_message_is_split(
            key in prop_oneof![vec(any::<u8>(), 0..200), vec(any::<u8>(), 63..66)],
            parts in vec(vec(any::<u8>(), 0..200), 0..6),
        ) {
            let mut plain = Sha256::new();
            let mut keyed = Hmac::new(&key);
            for part in &parts {
                plain.update(part);
                keyed.update(part);
            }

            let message = parts.concat();
            let theirs = sha2::Sha256::digest(&message);
            prop_assert_eq!(plain.finish_as_hex().to_vec(), spelt_out(&theirs));

            let theirs = hmac::Hmac::<sha2::Sha256>::new_from_slice(&key).unwrap();
            let theirs = theirs.chain_update(&message).finalize().into_bytes();
            prop_assert_eq!(keyed.finish_as_hex().to_vec(), spelt_out(&theirs));
        }
    }

    /// The hashes are from Python's `hashlib`.
    #[test]
    fn the_padding_is_right_on_both_sides_of_a_blocks_end() {
        for (length, hash) in [
            (
                0,
                "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
            ),
            (
                55,
                "9f4390f8d30c2dd92ec9f095b65e2b9ae9b0a925a5258e241c9f1e910f734318",
            ),
            (
                56,
                "b35439a4ac6f0948b6d6f9e3c6af0f5f590ce20f1bde7090ef7970686ec6738a",
            ),
            (
                63,
                "7d3e74a05d7db15bce4ad9ec0658ea98e3f06eeecf16b4c6fff2da457ddc2f34",
            ),
            (
                64,
                "ffe054fe7ae0cb6dc65c3af9b61d5209f439851db43d0ba5997337df154668eb",
            ),
            (
                65,
                "635361c48bb9eab14198e76ea8ab7f1a41685d6ad62aa9146d301d4f17eb0ae0",
            ),
            (
                2000,
                "c4a700f85b7e9e5cdbdc51170409ee2ad48bebe2f2f0957a067937531a0a3c42",
            ),
        ] {
            assert_eq!(hex(&vec![b'a'; length]), hash, "{length}");
        }
    }
}
