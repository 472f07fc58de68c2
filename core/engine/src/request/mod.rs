//! Requests.

use crate::{Class, Kind};

pub enum Request {}

impl Kind for Request {
    const NOUN: &str = "request";
    const NULL_NAME: &str = "MPI_REQUEST_NULL";
    const NULL: u32 = 0x180;
    const CLASS: Class = Class::Request;
}
