//! Spells out the characters of an agent's text that a terminal would obey or hide.

/// Whether a character commands a terminal, reorders text or cannot be seen.
pub(crate) fn is_active(character: char) -> bool {
    match character {
        // The soft hyphen, the grapheme joiner and the Mongolian vowel separator.
        '\u{AD}' | '\u{34F}' | '\u{180E}' => true,
        // The Hangul fillers, which are blank and count as letters.
        '\u{115F}' | '\u{1160}' | '\u{3164}' | '\u{FFA0}' => true,
        // The Arabic letter mark.
        '\u{61C}' => true,
        // Zero-width spaces and joiners, and the marks of direction.
        '\u{200B}'..='\u{200F}' => true,
        // Line and paragraph separators, and the overrides of direction.
        '\u{2028}'..='\u{202E}' => true,
        // Invisible operators, the isolates of direction, and the controls of shaping.
        '\u{2060}'..='\u{206F}' => true,
        // The byte order mark.
        '\u{FEFF}' => true,
        // Tags, which are an invisible copy of ASCII.
        '\u{E0000}'..='\u{E007F}' => true,
        _ => character.is_control(),
    }
}

/// The text on one line, with every active character spelt out.
pub(crate) fn inert(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}
