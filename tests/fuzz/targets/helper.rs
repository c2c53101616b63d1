#![no_main]
use std::io::Write;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    agent_socket::fuzz::helper(text, &encoder.finish().unwrap());
});
