//! Pieces of Markdown in which any text stays text.

fn longest_backticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0)
}

pub(crate) fn fenced(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_backticks(text).max(2) + 1);
    let text: String = text
        .trim_end()
        .chars()
        .filter(|&it| !it.is_control() || it == '\n' || it == '\t')
        .collect();
    format!("{fence}{language}\n{text}\n{fence}")
}

/// `text` on one line, with no character that Markdown would act on.
pub(crate) fn escaped(text: &str) -> String {
    let mut out = String::new();
    for letter in text.chars() {
        out.extend("\\`*_[]<>|&#!~".contains(letter).then_some('\\'));
        out.push(if letter.is_control() { ' ' } else { letter });
    }
    out
}

pub(super) fn table<const N: usize>(
    head: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: [String; N]| format!("| {} |", cells.join(" | "));
    let top = [line(head.map(String::from)), line(head.map(|_| "---".into()))];
    top.into_iter()
        .chain(rows.into_iter().map(|row| line(row.map(|cell| escaped(&cell)))))
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tools_words_stay_text() {
        assert_eq!(fenced("text", "a\n```\n\u{1b}b"), "````text\na\n```\nb\n````");
        assert_eq!(escaped("<b>|\n[x]"), "\\<b\\>\\| \\[x\\]");
    }
}
