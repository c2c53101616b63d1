//! What a run says of itself: its opening line, its summary, and the file of `--result`.

mod hints;
mod lines;
mod result;
mod support;
