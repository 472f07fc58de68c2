//! Carries a plugin's `tracing` events to the core, since each shared object has a dispatcher of its own.

use std::fmt::{self, Write};

use abi_stable::StableAbi;
use abi_stable::std_types::RStr;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, field, span};

#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, StableAbi)]
pub enum LogLevel {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

const LEVELS: [(LogLevel, Level); 5] = [
    (LogLevel::Error, Level::ERROR),
    (LogLevel::Warn, Level::WARN),
    (LogLevel::Info, Level::INFO),
    (LogLevel::Debug, Level::DEBUG),
    (LogLevel::Trace, Level::TRACE),
];

impl From<Level> for LogLevel {
    fn from(level: Level) -> Self {
        LEVELS.iter().find(|pair| pair.1 == level).map_or(Self::Trace, |pair| pair.0)
    }
}

impl From<LogLevel> for Level {
    fn from(level: LogLevel) -> Self {
        LEVELS[level as usize].1
    }
}

/// Where one component's events go. It is a `tracing` subscriber.
#[repr(C)]
#[derive(Clone, Copy, StableAbi)]
pub struct Log {
    /// The most detailed level that is wanted.
    pub level: LogLevel,
    /// Passed to `write`, such as "btl shm".
    pub source: RStr<'static>,
    pub write: extern "C" fn(source: RStr<'_>, level: LogLevel, text: RStr<'_>),
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && LogLevel::from(*metadata.level()) <= self.level
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(Level::from(self.level).into())
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |field: &field::Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(text, "{value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        (self.write)(self.source, (*event.metadata().level()).into(), text.as_str().into());
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
