//! Spells out the characters of an agent's text that a terminal would obey or hide.

/// Whether a character commands a terminal, reorders text or cannot be seen.
pub(crate) fn is_active(character: char) -> bool {
    match character {
        // The Arabic letter mark.
        '\u{61C}' => true,
        // Zero-width spaces and joiners, and the marks of direction.
        '\u{200B}'..='\u{200F}' => true,
        // Line and paragraph separators, and the overrides of direction.
        '\u{2028}'..='\u{202E}' => true,
        // Invisible operators, and the isolates of direction.
        '\u{2060}'..='\u{2069}' => true,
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
