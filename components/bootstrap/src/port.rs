//! A port as programs pass it around: text from which any job can find the root that holds it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::wire::{Answer, Invitation, PortId, Reply, Request};
use crate::{local, text};

const PREFIX: &str = "weft-port-";
/// The most letters that a port's name may have in every ABI.
pub const LONGEST_NAME: usize = 255;
/// How long a job that may be suspended is given to say whether it has a name.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    pub number: u32,
    pub invitation: Invitation,
}

impl Port {
    pub fn id(&self) -> PortId {
        PortId { root: self.invitation.root, number: self.number }
    }

    pub fn into_name(mut self) -> String {
        PREFIX.to_owned()
            + &text::encode_within(&mut self, LONGEST_NAME - PREFIX.len(), |port| port.invitation.addresses.pop())
    }

    /// Allows the blanks that a file or Fortran adds.
    pub fn from_name(name: &str) -> Option<Self> {
        text::decode(name.trim().strip_prefix(PREFIX)?)
    }
}

/// Asks this user's jobs on this host for the port that is published as `name`. One that does not answer lacks it.
pub fn ask_other_jobs(name: &str) -> Option<Vec<u8>> {
    local::roots().ok()?.iter().find_map(|root| {
        match local::ask_root(root, &Request::Resolve(name.to_owned()), PATIENCE) {
            Ok(Reply::Answer { outcome: Ok(Answer::Bytes(port)), .. }) => Some(port),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use proptest::prelude::*;

    use super::*;
    use crate::wire::Secret;

    fn port(addresses: usize) -> Port {
        let (addresses, secret) = (vec![Ipv6Addr::LOCALHOST.into(); addresses], Secret::random());
        Port {
            number: u32::MAX,
            invitation: Invitation { root: u32::MAX, machine: u32::MAX, addresses, port: 65535, secret },
        }
    }

    #[test]
    fn a_name_reads_back_and_fits_however_many_addresses_its_host_has() {
        let few = port(3);
        assert_eq!(Port::from_name(&format!("{}\r\n", few.clone().into_name())), Some(few));
        let name = port(40).into_name();
        assert!(name.len() <= LONGEST_NAME);
        assert_eq!(Port::from_name(&name).unwrap().id(), port(0).id());
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_name_that_is_cut_short_is_no_port(length in 0..100usize, tail in "[g-zé ]{0,3}") {
            prop_assert_eq!(Port::from_name(&(port(3).into_name()[..length].to_owned() + &tail)), None);
        }
    }
}
