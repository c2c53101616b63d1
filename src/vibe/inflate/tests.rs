//! The decompressor, held against the real zlib.

use super::*;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use std::io::Write;

const NO_CAP: usize = 1 << 20;

fn deflate(data: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

/// Random runs, repeated near and far.
fn data() -> impl Strategy<Value = Vec<u8>> {
    let run = (vec(any::<u8>(), 0..40), 1..40usize).prop_map(|(bytes, times)| bytes.repeat(times));
    (vec(run, 0..40), 1..3usize).prop_map(|(runs, times)| runs.concat().repeat(times))
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn undoes_zlib_within_its_cap(data in data(), level in 0..10u32) {
        let packed = deflate(&data, level);
        if !data.is_empty() {
            prop_assert_eq!(inflate(&packed, data.len() - 1), Err(TooLarge));
        }
        prop_assert_eq!(inflate(&packed, data.len()), Ok(data));
    }

    #[test]
    fn damage_is_refused_or_changes_nothing(data in data(), place: Index, flip in 1..=255u8) {
        let mut packed = deflate(&data, 6);
        *place.get_mut(&mut packed) ^= flip;

        if let Ok(unpacked) = inflate(&packed, NO_CAP) {
            prop_assert_eq!(unpacked, data);
        }
    }
}

#[test]
fn a_header_is_refused_for_each_thing_that_can_be_wrong_with_it() {
    let with_header = |header: [u8; 2]| {
        let mut packed = deflate(b"text", 6);
        packed[..2].copy_from_slice(&header);
        inflate(&packed, NO_CAP)
    };
    assert_eq!(with_header([0x78, 0x01]), Ok(b"text".to_vec()));

    for (fault, header) in [
        ("another method", [0x77, 0x09]),
        ("too large a window", [0x88, 0x1c]),
        ("a preset dictionary", [0x78, 0x20]),
        ("a wrong check", [0x78, 0x02]),
    ] {
        assert_eq!(with_header(header), Err(Corrupt), "{fault}");
    }
}

#[test]
fn a_stream_that_is_cut_or_has_more_behind_it_is_refused() {
    for level in [0, 6] {
        let mut packed = deflate(b"text, text, text", level);
        assert_eq!(inflate(&packed, NO_CAP), Ok(b"text, text, text".to_vec()));

        for length in 0..packed.len() {
            assert_eq!(inflate(&packed[..length], NO_CAP), Err(Corrupt));
        }
        packed.push(0);
        assert_eq!(inflate(&packed, NO_CAP), Err(Corrupt));
    }
}

#[test]
fn a_stored_block_is_refused_if_its_two_lengths_disagree() {
    // The header has two bytes, the block's kind one, and its length two.
    const COMPLEMENT: usize = 5;

    let mut packed = deflate(b"text", 0);
    assert_eq!(inflate(&packed, NO_CAP), Ok(b"text".to_vec()));

    packed[COMPLEMENT] ^= 1;
    assert_eq!(inflate(&packed, NO_CAP), Err(Corrupt));
}

#[test]
fn a_bomb_is_stopped_at_the_cap_and_not_at_the_end_of_its_block() {
    let packed = deflate(&[0; 100_000], 9);
    let without_its_end = &packed[..packed.len() / 2];

    assert_eq!(inflate(without_its_end, 1000), Err(TooLarge));
    assert_eq!(inflate(without_its_end, NO_CAP), Err(Corrupt));
}

#[test]
fn a_code_with_more_symbols_than_its_bits_can_name_is_refused() {
    assert_eq!(Code::new(&[1, 2, 2]).err(), None);
    assert_eq!(Code::new(&[1, 2, 2, 2]).err(), Some(Corrupt));
}
