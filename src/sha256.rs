//! SHA-256 (FIPS 180-4), to know Vibe's scripts without carrying them.

/// The first 32 bits of the fractions of the square or cube roots of the first primes.
const fn root_fractions<const N: usize>(degree: u32) -> [u32; N] {
    let (mut fractions, mut count, mut number) = ([0; N], 0, 2u128);
    while count < N {
        let mut divisor = 2;
        while number % divisor != 0 {
            divisor += 1;
        }
        if divisor == number {
            let (mut root, mut bit) = (0u128, 1 << 36);
            while bit > 0 {
                if (root | bit).pow(degree) <= number << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[count] = root as u32;
            count += 1;
        }
        number += 1;
    }
    fractions
}

const INITIAL: [u32; 8] = root_fractions(2);
const ROUNDS: [u32; 64] = root_fractions(3);

pub(crate) fn hex(message: &[u8]) -> String {
    let mut padded = [message, &[0x80]].concat();
    padded.resize((padded.len() + 8).next_multiple_of(64) - 8, 0);
    padded.extend((message.len() as u64 * 8).to_be_bytes());
    let mut state = INITIAL;
    for block in padded.as_chunks::<64>().0 {
        let mut w: Vec<u32> = block
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_be_bytes)
            .collect();
        let mix = |x: u32, a, b, c| x.rotate_right(a) ^ x.rotate_right(b) ^ (x >> c);
        let spin = |x: u32, a, b, c| x.rotate_right(a) ^ x.rotate_right(b) ^ x.rotate_right(c);
        let sum = |terms: &[u32]| terms.iter().fold(0u32, |sum, &term| sum.wrapping_add(term));
        for t in 16..64 {
            w.push(sum(&[
                w[t - 16],
                mix(w[t - 15], 7, 18, 3u32),
                w[t - 7],
                mix(w[t - 2], 17, 19, 10),
            ]));
        }
        let mixed = ROUNDS
            .into_iter()
            .zip(w)
            .fold(state, |[a, b, c, d, e, f, g, h], (k, w)| {
                let first = sum(&[h, spin(e, 6, 11, 25), (e & f) ^ (!e & g), k, w]);
                [
                    sum(&[first, spin(a, 2, 13, 22), (a & b) ^ (a & c) ^ (b & c)]),
                    a,
                    b,
                    c,
                    sum(&[d, first]),
                    e,
                    f,
                    g,
                ]
            });
        state = std::array::from_fn(|at| sum(&[state[at], mixed[at]]));
    }
    state.iter().map(|word| format!("{word:08x}")).collect()
}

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
