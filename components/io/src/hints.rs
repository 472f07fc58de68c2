//! The hints that steer collective buffering. One that cannot be read is ignored, as the standard allows.

use weft_plugin_api::io::Hints;

/// An aggregator's buffer is never larger, whatever the hints say.
const LARGEST_BUFFER: u64 = 1 << 30;
const PAGE: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Defaults {
    pub buffer_size: u64,
    pub aggregators_per_host: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Buffering {
    Never,
    WhereInterleaved,
    Always,
}

const SPELLINGS: [(&str, Buffering); 3] =
    [("disable", Buffering::Never), ("automatic", Buffering::WhereInterleaved), ("enable", Buffering::Always)];
const BUFFERING_KEYS: [&str; 2] = ["romio_cb_read", "romio_cb_write"];

pub struct Tuning {
    ranks: u64,
    pub buffer_size: u64,
    nodes: u64,
    block_size: Option<u64>,
    striping_unit: Option<u64>,
    striping_factor: Option<u64>,
    /// For reading and for writing.
    pub buffering: [Buffering; 2],
}

pub fn find<'a>(hints: &'a Hints, key: &str) -> Option<&'a str> {
    hints.iter().find(|hint| hint.0 == key).map(|hint| hint.1.trim())
}

impl Tuning {
    pub fn new(defaults: Defaults, ranks: u64, hosts: u64) -> Self {
        Self {
            ranks,
            buffer_size: defaults.buffer_size.min(LARGEST_BUFFER),
            nodes: defaults.aggregators_per_host.saturating_mul(hosts).min(ranks),
            block_size: None,
            striping_unit: None,
            striping_factor: None,
            buffering: [Buffering::WhereInterleaved; 2],
        }
    }

    pub fn apply(&mut self, hints: &Hints) {
        let number =
            |key| find(hints, key)?.parse().ok().filter(|&value: &u64| value > 0).map(|n| n.min(LARGEST_BUFFER));
        self.buffer_size = number("cb_buffer_size").unwrap_or(self.buffer_size);
        self.nodes = number("cb_nodes").unwrap_or(self.nodes).min(self.ranks);
        self.block_size = number("cb_block_size").or(self.block_size);
        self.striping_unit = number("striping_unit").or(self.striping_unit);
        self.striping_factor = number("striping_factor").or(self.striping_factor);
        let says = |key, word: &str| find(hints, key).is_some_and(|value| value.eq_ignore_ascii_case(word));
        for (word, buffering) in [("false", Buffering::Never), ("true", Buffering::WhereInterleaved)] {
            if says("collective_buffering", word) {
                self.buffering = [buffering; 2];
            }
        }
        for (key, buffering) in BUFFERING_KEYS.into_iter().zip(&mut self.buffering) {
            *buffering = SPELLINGS.iter().find(|(word, _)| says(key, word)).map_or(*buffering, |found| found.1);
        }
    }

    pub fn report(&self) -> Hints {
        let numbers = [
            ("cb_buffer_size", Some(self.buffer_size)),
            ("cb_nodes", Some(self.nodes)),
            ("cb_block_size", self.block_size),
            ("striping_unit", self.striping_unit),
            ("striping_factor", self.striping_factor),
        ];
        let numbers = numbers.into_iter().filter_map(|(key, value)| Some((key, value?.to_string())));
        let ways = BUFFERING_KEYS.into_iter().zip(self.buffering.map(|way| SPELLINGS[way as usize].0.to_owned()));
        let any = ("collective_buffering", (self.buffering != [Buffering::Never; 2]).to_string());
        numbers.chain(ways).chain([any]).map(|(key, value)| (key.into(), value.into()).into()).collect()
    }

    /// More aggregators than the file has servers would only contend for them.
    pub fn aggregators(&self) -> u64 {
        self.nodes.min(self.striping_factor.unwrap_or(u64::MAX))
    }

    /// No two aggregators share an aligned piece of this size.
    pub fn unit(&self) -> u64 {
        self.striping_unit.or(self.block_size).unwrap_or(PAGE.min(self.buffer_size))
    }
}
