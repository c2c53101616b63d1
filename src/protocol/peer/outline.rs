//! Splits the text of an array or an object into its items, even if they are not JSON.

/// The texts between the commas of the outermost array or object.
pub(super) struct Items<'a> {
    rest: &'a str,
}

impl<'a> Items<'a> {
    pub(super) fn of_array(text: &'a str) -> Option<Self> {
        let rest = text.trim_start().strip_prefix('[')?;
        Some(Self { rest })
    }

    pub(super) fn of_object(text: &'a str) -> Option<Self> {
        let rest = text.trim_start().strip_prefix('{')?;
        Some(Self { rest })
    }

    /// Takes the text before the byte at `end`, which is a comma or the closing bracket.
    fn take_item(&mut self, end: usize) -> &'a str {
        let (item, rest) = self.rest.split_at(end);
        self.rest = rest.strip_prefix(',').unwrap_or_default();
        item.trim()
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        if self.rest.is_empty() {
            return None;
        }

        let mut depth: usize = 0;
        let mut is_in_string = false;
        let mut bytes = self.rest.bytes().enumerate();
        while let Some((at, byte)) = bytes.next() {
            match byte {
                b'"' => is_in_string = !is_in_string,
                // What is escaped cannot end the string.
                b'\\' if is_in_string => {
                    bytes.next();
                }
                _ if is_in_string => {}
                b',' | b']' | b'}' if depth == 0 => return Some(self.take_item(at)),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
        }

        // The text was cut short.
        Some(self.take_item(self.rest.len()))
    }
}

/// The text of the value of an object's member.
pub(super) fn member<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    let key = format!("\"{name}\"");
    Items::of_object(object)?.find_map(|item| {
        let value = item.strip_prefix(&key)?.trim_start().strip_prefix(':')?;
        Some(value.trim_start())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_commas_part_items() {
        let items = Items::of_array(r#" [NaN, {"a":[1,2]} ,"\",]é"] 3, 4"#).unwrap();
        assert_eq!(
            items.collect::<Vec<_>>(),
            ["NaN", r#"{"a":[1,2]}"#, r#""\",]é""#]
        );
    }

    #[test]
    fn only_the_outermost_object_is_searched_for_a_member() {
        let object = r#"{"a":{"id":1},"b":"\"id\":2", "id" : 3, "c": [4,"#;
        assert_eq!(member(object, "id"), Some("3"));
        assert_eq!(member(object, "c"), Some("[4,"));
        assert_eq!(member(object, "d"), None);
    }
}
