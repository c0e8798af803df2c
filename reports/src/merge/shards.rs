//! Whether shards add up to whole runs.

use std::collections::BTreeMap;

use crate::summary::Summary;

/// Shards that do not add up to one run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MergeError {
    /// One is not there.
    #[error("shard {index}/{count} of {run} is missing")]
    Missing {
        /// The run.
        run: String,
        /// Which part.
        index: u32,
        /// Of how many.
        count: u32,
    },
    /// One is there more than once.
    #[error("shard {index}/{count} of {run} is given more than once")]
    Repeated {
        /// The run.
        run: String,
        /// Which part.
        index: u32,
        /// Of how many.
        count: u32,
    },
    /// They were not run alike, so their cases are not the parts of one run.
    #[error("the shards of {run} have different settings: {difference}")]
    Different {
        /// The run.
        run: String,
        /// A setting, and two of its values.
        difference: String,
    },
}

type Settings = BTreeMap<String, String>;

impl Summary {
    /// The run that this is, or is a shard of, in words.
    pub(crate) fn run_name(&self) -> String {
        let names: Vec<&str> = self.targets.iter().map(|info| info.name.as_str()).collect();
        let seed = self.seed.map(|seed| format!(" with seed {seed}")).unwrap_or_default();
        format!("`{}` on {}{seed}", self.command, names.join(", "))
    }

    /// The shards that are missing from `parts`, repeated in them or at odds. Summaries belong to one
    /// run if they have the same command, seed, target names, number of shards and settings.
    pub fn shard_errors(parts: &[Self]) -> Vec<MergeError> {
        const MOST_NAMED: usize = 100;
        let mut runs = BTreeMap::<_, Vec<&Self>>::new();
        for part in parts.iter().filter(|part| part.shard.count() > 1) {
            runs.entry((part.run_name(), part.shard.count())).or_default().push(part);
        }
        let mut errors = Vec::new();
        for ((run, count), shards) in runs {
            // A summary that records no settings differs from none.
            let stated = shards.iter().map(|it| &it.settings).max();
            let mut alike = BTreeMap::<&Settings, BTreeMap<u32, u32>>::new();
            for shard in &shards {
                let settings = stated.filter(|_| shard.settings.is_empty());
                let seen = alike.entry(settings.unwrap_or(&shard.settings)).or_default();
                *seen.entry(shard.shard.index()).or_default() += 1;
            }
            for (settings, seen) in &alike {
                let other = alike.keys().find(|other| *other != settings);
                if let Some(other) = other.filter(|_| seen.len() < count as usize) {
                    let difference = difference(settings, other);
                    errors.push(MergeError::Different { run: run.clone(), difference });
                    break;
                }
                let wrong = (1..=count).filter_map(|index| match seen.get(&index) {
                    None => Some(MergeError::Missing { run: run.clone(), index, count }),
                    Some(1) => None,
                    Some(_) => Some(MergeError::Repeated { run: run.clone(), index, count }),
                });
                errors.extend(wrong.take(MOST_NAMED));
            }
        }
        errors
    }
}

fn difference(one: &Settings, other: &Settings) -> String {
    let name = one.keys().chain(other.keys()).find(|name| one.get(*name) != other.get(*name));
    let name = name.expect("the settings differ");
    let [one, other] = [one, other].map(|it| it.get(name).map_or("", String::as_str));
    format!("{name} is `{one}` in one and `{other}` in another")
}
