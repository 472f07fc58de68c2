//! Prints `tracing` events to standard error, as far as the verbosity parameters ask for them.
//!
//! An event belongs to the framework that its crate is named after: `weft_coll::tree` obeys `coll_base_verbose`.

use std::fmt;
use std::io::Write;
use std::sync::OnceLock;

use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};
use weft_plugin_api::{Log, LogLevel, RStr};

use crate::Mca;

static LABEL: OnceLock<String> = OnceLock::new();

/// Names this process in its log lines, such as "rank 3". The first call counts.
pub fn label_log(label: impl fmt::Display) {
    LABEL.get_or_init(|| format!(" {label}"));
}

/// Prints an event that was already filtered by [`Mca::verbosity`], as a plugin's are.
pub fn forward_log(origin: &str, level: Level, text: &str) {
    let label = LABEL.get().map_or("", String::as_str);
    let line = format!("[weft{label}] {} {origin}: {text}\n", level.as_str().to_ascii_lowercase());
    // One write keeps the line whole, and a closed stream is no reason to end a job.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Leaves out the file that a plugin's description ends with.
pub(crate) extern "C" fn write(source: RStr<'_>, level: LogLevel, text: RStr<'_>) {
    forward_log(source.split(" (").next().unwrap_or_default(), level.into(), &text);
}

impl Mca {
    /// How much `framework` and its components log.
    pub fn verbosity(&self, framework: &str) -> LevelFilter {
        let own = self.parameter(&format!("{framework}_base_verbose")).and_then(|level| level.value().number());
        match own.unwrap_or(0).max(self.integer("mca_verbose").into()) {
            ..=0 => LevelFilter::OFF,
            1..20 => LevelFilter::INFO,
            20..60 => LevelFilter::DEBUG,
            60.. => LevelFilter::TRACE,
        }
    }

    /// A silent job gets no subscriber, so that each event costs it one comparison.
    pub fn start_logging(&self) {
        let frameworks = self.frameworks().map(|name| (format!("weft_{name}"), self.verbosity(name)));
        let printer = Printer { levels: frameworks.chain([(String::new(), self.verbosity("mca"))]).collect() };
        if printer.max_level_hint() > Some(LevelFilter::OFF) {
            // It fails only if logging has started already.
            let _ = tracing::subscriber::set_global_default(printer);
        }
    }
}

struct Printer {
    /// The first entry whose text starts an event's target applies.
    levels: Vec<(String, LevelFilter)>,
}

impl Subscriber for Printer {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let entry = self.levels.iter().find(|(start, _)| metadata.target().starts_with(start));
        metadata.is_event() && entry.is_some_and(|(_, level)| metadata.level() <= level)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.levels.iter().map(|&(_, level)| level).max()
    }

    fn event(&self, event: &Event<'_>) {
        let source = event.metadata().target().trim_start_matches("weft_").into();
        Log { level: LogLevel::Trace, source, write }.event(event);
    }

    // Spans are never enabled.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
