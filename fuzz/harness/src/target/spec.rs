//! The text of `--target`.

use std::fmt;
use std::str::FromStr;

use warpcheck_gpu_runner::Selector;

/// Separates a tool from the driver that runs its output.
const THEN: &str = " => ";

/// What to test, as the command line names it.
#[derive(Clone, Debug)]
pub struct TargetSpec {
    text: String,
    pub(super) what: What,
}

#[derive(Clone, Debug)]
pub(super) enum What {
    Oracle,
    Own,
    Vulkan(Selector),
    SpirvOpt(Option<Vec<String>>, Option<Selector>),
    Command(Template, Option<Selector>),
    Test(Template),
}

/// Text that names no target.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(String);

/// The words of a command, with placeholders in them.
#[derive(Clone, Debug)]
pub(super) struct Template(pub Vec<String>);

impl Template {
    pub fn uses(&self, placeholder: &str) -> bool {
        self.0.iter().any(|word| word.contains(placeholder))
    }

    fn parse(text: &str) -> Result<Self, SpecError> {
        let words = split(text)?;
        if words.is_empty() {
            Err(SpecError("the command is empty".into()))
        } else {
            Ok(Self(words))
        }
    }
}

fn split(text: &str) -> Result<Vec<String>, SpecError> {
    shell_words::split(text)
        .map_err(|error| SpecError(format!("cannot split `{text}` into words: {error}")))
}

fn selector(text: &str) -> Option<Result<Selector, SpecError>> {
    match text.strip_prefix("vulkan")? {
        "" => Some(Ok(Selector::Default)),
        rest => {
            Some(rest.strip_prefix(':')?.parse().map_err(|error| SpecError(format!("{error}"))))
        }
    }
}

impl TargetSpec {
    /// The flags that it gives `spirv-opt`.
    pub(crate) fn flags(self) -> Option<Vec<String>> {
        if let What::SpirvOpt(flags, _) = self.what { flags } else { None }
    }
}

impl FromStr for TargetSpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let chained =
            text.rsplit_once(THEN).and_then(|(tool, rest)| Some((tool, selector(rest.trim())?)));
        let (first, then) = match chained {
            Some((tool, driver)) => (tool.trim(), Some(driver?)),
            None => (text, None),
        };
        let what = match (first.split_once(':').map_or((first, None), |(a, b)| (a, Some(b))), then) {
            (("spirv-opt", flags), then) => {
                What::SpirvOpt(flags.map(split).transpose()?.filter(|flags| !flags.is_empty()), then)
            }
            (("cmd", Some(template)), then) => What::Command(Template::parse(template)?, then),
            (_, Some(_)) => return Err(SpecError(format!("only spirv-opt and cmd: can stand before `{THEN}`"))),
            (("oracle", None), _) => What::Oracle,
            (("self", None), _) => What::Own,
            (("test", Some(template)), _) => What::Test(Template::parse(template)?),
            _ => What::Vulkan(selector(first).unwrap_or_else(|| {
                Err(SpecError(format!(
                    "unknown target `{text}`; targets are oracle, self, vulkan[:INDEX|NAME|ICD.json], \
                     spirv-opt[:FLAGS], cmd:TEMPLATE and test:TEMPLATE"
                )))
            })?),
        };
        Ok(Self { text: text.into(), what })
    }
}

impl fmt::Display for TargetSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The text for `tool` with its output sent on to `driver`.
pub(super) fn chain(tool: &str, driver: &str) -> String {
    format!("{tool}{THEN}{driver}")
}

/// The text for the driver of `selector`.
pub(super) fn driver_name(selector: &Selector) -> String {
    if let Selector::Default = selector { "vulkan".into() } else { format!("vulkan:{selector}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn what(text: &str) -> What {
        text.parse::<TargetSpec>().unwrap().what
    }

    #[test]
    fn templates_split_as_in_a_shell() {
        let What::Command(Template(words), None) = what("cmd:sh -c 'a => b' \"x y\" {in}") else {
            panic!()
        };
        assert_eq!(words, ["sh", "-c", "a => b", "x y", "{in}"]);
        assert!(matches!(
            what("spirv-opt:-O => vulkan:1"),
            What::SpirvOpt(Some(_), Some(Selector::Index(1)))
        ));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "vulkanx", "cmd:", "cmd:'a", "self:x", "oracle => vulkan", "gcc"] {
            assert!(text.parse::<TargetSpec>().is_err(), "{text}");
        }
    }
}
