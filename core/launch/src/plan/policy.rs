//! Reads `--map-by`, `--rank-by` and `--bind-to`, in Open MPI's and Hydra's words.

use super::binding::{Binding, Level, Target};
use super::placement::{Mapping, Order, Rule};
use super::{Result, positive};

const LEVELS: [(&str, Level); 10] = [
    ("hwthread", Level::Thread),
    ("core", Level::Core),
    ("l1cache", Level::Core),
    ("l2cache", Level::Core),
    ("l3cache", Level::Cache),
    ("numa", Level::Numa),
    ("socket", Level::Package),
    ("package", Level::Package),
    ("node", Level::Host),
    ("board", Level::Host),
];

fn level(word: &str, option: &str, others: &[&'static str]) -> Result<Level> {
    LEVELS.iter().find(|(name, _)| *name == word).map(|&(_, level)| level).ok_or_else(|| {
        let names: Vec<_> = others.iter().copied().chain(LEVELS.map(|(name, _)| name)).collect();
        let guess = weft_mca::did_you_mean(word, names.iter().copied()).map(|guess| guess + " ").unwrap_or_default();
        format!("{option} does not know \"{word}\"\n  {guess}available: {}", names.join(", "))
    })
}

pub fn parse(map_by: &str, bind_to: &str) -> Result<(Mapping, Binding)> {
    let (mut mapping, mut binding) = (Mapping::default(), Binding::default());
    let map_by = map_by.trim().to_ascii_lowercase();
    let mut words = map_by.split([':', ',']);
    match words.next().unwrap_or_default() {
        "" | "slot" => {}
        "ppr" => {
            let each = positive(words.next().unwrap_or_default(), "N in --map-by ppr:N:RESOURCE")?;
            let level = level(words.next().unwrap_or_default(), "--map-by ppr:N:RESOURCE", &[])?;
            (mapping.rule, binding.spread) = (Rule::Each(each, level), Some((level, each)));
        }
        word => match level(word, "--map-by", &["slot", "ppr:N:RESOURCE"])? {
            Level::Host => mapping.rule = Rule::InTurn,
            Level::Thread => mapping.threads_are_slots = true,
            Level::Core => {}
            level => binding.spread = Some((level, 1)),
        },
    }
    for word in words {
        match word.split_once('=') {
            Some(("pe", width)) => binding.width = Some(positive(width, "PE in --map-by")?),
            _ if word == "nooversubscribe" => mapping.oversubscribe = false,
            _ if word == "hwtcpus" => mapping.threads_are_slots = true,
            _ if ["oversubscribe", "span", "corecpus"].contains(&word) => {}
            _ => return Err(format!("--map-by does not know \"{word}\"\n  available: PE=N, HWTCPUS, NOOVERSUBSCRIBE")),
        }
    }

    let bind_to = bind_to.trim().to_ascii_lowercase();
    let mut words = bind_to.split([':', ',']);
    binding.target = match words.next().unwrap_or_default() {
        "" | "share" => Target::Share,
        "none" => Target::Nothing,
        word => Target::One(level(word, "--bind-to", &["share", "none"])?),
    };
    for word in words.filter(|word| !["overload-allowed", "if-supported"].contains(word)) {
        binding.width = Some(positive(word, "N in --bind-to core:N")?);
    }
    Ok((mapping, binding))
}

/// Reads `--rank-by`.
pub fn order(rank_by: &str, binding: &mut Binding) -> Result<Order> {
    let word = rank_by.trim().to_ascii_lowercase();
    binding.consecutive = ["fill", "core", "hwthread"].contains(&&*word);
    match &*word {
        "node" => Ok(Order::InTurn),
        _ if word == "slot" || binding.consecutive => Ok(Order::ByHost),
        _ => Err(format!("--rank-by does not know \"{word}\"\n  available: slot, node, fill, core, hwthread")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_and_its_modifiers_are_read_in_any_case() {
        let (mapping, binding) = parse("ppr:2:Socket:PE=4", "CORE:overload-allowed").unwrap();
        assert_eq!(mapping.rule, Rule::Each(2, Level::Package));
        assert_eq!(
            binding,
            Binding { target: Target::One(Level::Core), spread: Some((Level::Package, 2)), width: Some(4), ..binding }
        );
    }

    #[test]
    fn a_misspelt_word_gets_a_suggestion() {
        assert!(parse("slot", "coer").unwrap_err().contains("did you mean \"core\"?"));
    }
}
