//! Messages without what varies from one case to the next: ids, addresses, counts and names.

const LONGEST: usize = 200;

/// The first line of `message` that holds anything.
pub(crate) fn first_line(message: &str) -> &str {
    message.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default()
}

/// Whether `line` belongs to a quotation of source text, as compilers frame it or put `next` below it.
fn is_quotation(line: &str, next: &str) -> bool {
    let is_pointer = |it: &str| !it.trim().is_empty() && it.chars().all(|it| "^~-' ".contains(it));
    let framed = line.trim_start_matches(|it: char| it == ' ' || it.is_ascii_digit());
    framed.starts_with(['|', '│', '┌', '·'])
        || framed.starts_with("-->")
        || is_pointer(line)
        || next.contains('^') && is_pointer(next)
}

/// A refusal in one line, without warnings, notes, quoted source and later errors.
pub(crate) fn refusal(printed: &str) -> String {
    let is_cause = |&(line, next): &(&str, &str)| {
        !line.to_lowercase().contains("warn")
            && !line.contains("note:")
            && !is_quotation(line, next)
    };
    let lines = printed.lines().zip(printed.lines().skip(1).chain([""]));
    let causes: Vec<&str> =
        lines.filter(is_cause).map(|it| it.0.trim()).filter(|it| !it.is_empty()).collect();
    // Later errors mostly follow from the first.
    let second = (0..causes.len()).filter(|&at| causes[at].to_lowercase().contains("error")).nth(1);
    let causes = &causes[..second.unwrap_or(causes.len())];
    if causes.is_empty() { printed.into() } else { causes.join(" ") }
}

/// Whether `piece` starts as `i16`, `uint64_t` or `f16vec2` do.
fn is_type(piece: &str) -> bool {
    let kinds =
        ["i", "u", "f", "int", "uint", "float"].iter().filter_map(|it| piece.strip_prefix(it));
    let mut rests =
        kinds.flat_map(|rest| ["8", "16", "32", "64"].map(|it| rest.strip_prefix(it))).flatten();
    rests.any(|rest| !rest.starts_with(|it: char| it.is_ascii_digit()))
}

/// `text` without what stands in braces, as the fields of a type or a value do.
fn without_dumps(text: &str) -> String {
    let mut depth = 0_u32;
    let is_outside = |&letter: &char| {
        depth = (depth + u32::from(letter == '{')).saturating_sub(u32::from(letter == '}'));
        depth == 0
    };
    text.chars().filter(is_outside).collect()
}

/// The same without what varies from program to program.
pub(crate) fn of_refusal(printed: &str) -> String {
    let is_name =
        |word: &str| word.len() > 1 && word.starts_with(['\'', '"']) && word.ends_with(['\'', '"']);
    let text = without_dumps(&refusal(printed));
    // Our text numbers its names, as in `v12` and `src_3`.
    let unnumbered = |piece: &str| match is_type(piece) {
        true => piece.to_owned(),
        false => piece.replace(|it: char| it.is_ascii_digit(), ""),
    };
    let words = text.split(' ').filter(|word| !is_name(word)).map(|word| match is_place(word) {
        true => word.into(),
        false => {
            word.split_inclusive(|it: char| !it.is_ascii_alphanumeric()).map(unnumbered).collect()
        }
    });
    normalise(&words.collect::<Vec<String>>().join(" "))
}

/// Whether `word` is a line in a source file.
pub(crate) fn is_place(word: &str) -> bool {
    [".rs:", ".c:", ".cc:", ".cpp:", ".h:", ".hpp:"].iter().any(|it| word.contains(it))
}

/// A validator's `message` with all atomics alike, since a compiler that gets one wrong gets them all wrong.
pub(crate) fn of_invalid(message: &str) -> String {
    match message.split_once(": ").filter(|it| it.0.starts_with("Atomic")) {
        Some((_, rule)) => normalise(&format!("Atomic: {rule}")),
        None => normalise(message),
    }
}

/// Replaces each number, and each name of a SPIR-V id, by `N`. Places in source files stay.
pub(crate) fn normalise(text: &str) -> String {
    let mut out = String::new();
    for word in text.split_whitespace() {
        if !out.is_empty() {
            out.push(' ');
        }
        if is_place(word) {
            out.push_str(word);
            continue;
        }
        let (mut in_number, mut in_name) = (false, false);
        for letter in word.chars() {
            let continues = letter.is_alphanumeric() || letter == '_';
            let starts = letter == '%' || (letter.is_ascii_digit() && !in_name);
            match (in_number && continues, starts) {
                (true, _) => {}
                (false, true) => out.push('N'),
                (false, false) => out.extend((!letter.is_control()).then_some(letter)),
            }
            in_number = starts || (in_number && continues);
            in_name = continues && !in_number;
        }
    }
    out.chars().take(LONGEST).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_source_and_numbered_names_do_not_tell_refusals_apart() {
        let framed = |line, name| {
            format!(
                "warning: x\nerror: bad call of {name}(\n  ┌─ in.wgsl:{line}:6\n  │\n{line} │ f({line} ^ y);\n  │ ^ here"
            )
        };
        let plain =
            |line, name| format!("error: bad call of {name}(\nlet v{line} = f();\n   ^^^\n");
        for text in [framed(7, "first_9"), framed(130, "first_12"), plain(3, "first_1")] {
            assert_eq!(of_refusal(&text), "error: bad call of first_(");
        }
    }

    #[test]
    fn neither_do_lines_left_out_of_a_quotation_or_the_fields_of_a_type() {
        let said = |gap, size| {
            format!(
                "error: invalid\n5 │ void main() {{\n{gap}9 │ x % 1;\n  = of type Vector {{ size: {size} }} here"
            )
        };
        assert_eq!(of_refusal(&said("  ·\n", "Quad")), of_refusal(&said("", "Bi")));
    }

    #[test]
    fn one_rule_broken_by_any_atomic_is_one_message() {
        let [xor, or] = ["Xor", "Or"].map(|op| of_invalid(&format!("Atomic{op}: expected Value")));
        assert!(xor == or && xor != of_invalid("AtomicOr: expected Pointer"));
    }

    #[test]
    fn widths_tell_refusals_apart() {
        assert_eq!(of_refusal("v16 is no vec3<i16>, or uint64_t"), "v is no vec<i16>, or uint64_t");
    }

    #[test]
    fn ids_and_addresses_do_not_tell_messages_apart() {
        let of = |message| normalise(first_line(message));
        let first = of("ID '12[%sum]' of i32 at 0x7ffe has not been defined\n  %9 = OpIAdd");
        assert_eq!(first, "ID 'N[N]' of i32 at N has not been defined");
        assert_eq!(first, of("ID '7[%7]' of i32 at 0xabc has not been defined"));
    }
}
