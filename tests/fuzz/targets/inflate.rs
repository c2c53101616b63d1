#![no_main]
use flate2::{Decompress, FlushDecompress, Status};

// Whatever the real zlib reads as a raw stream, we read the same once it has a header and a checksum.
libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    const MOST: usize = 1 << 16;
    let (mut zlib, mut expected) = (Decompress::new(false), Vec::with_capacity(MOST));
    if !matches!(
        zlib.decompress_vec(data, &mut expected, FlushDecompress::Finish),
        Ok(Status::StreamEnd)
    ) {
        return drop(agent_socket::fuzz::inflate(
            &[b"\x78\x9c", data].concat(),
            MOST,
        ));
    }
    let add = |(low, high): (u32, u32), &byte| {
        (
            (low + byte as u32) % 65521,
            (high + low + byte as u32) % 65521,
        )
    };
    let (low, high) = expected.iter().fold((1, 0), add);
    let stream = [
        b"\x78\x9c",
        &data[..zlib.total_in() as usize],
        &(high << 16 | low).to_be_bytes(),
    ]
    .concat();
    assert_eq!(agent_socket::fuzz::inflate(&stream, MOST), Ok(expected));
});
