//! What ranks tell the launcher about waits, crashes and time. Ranks only collect: the launcher judges, finds source
//! lines and writes the reports.

pub mod crash;
pub mod notes;
pub mod stack;
