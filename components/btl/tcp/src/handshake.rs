//! How two instances prove to each other that they belong together, without sending a secret.
//!
//! The listener sends a [`Challenge`], the dialler answers with a [`Hello`], and the listener accepts with
//! [`WELCOME`]. Both proofs are made with the listener's key, which only its [`Address`] holds.

use std::net::IpAddr;

use siphasher::sip128::SipHasher24;
use weft_plugin_api::ProcessName;

pub const WELCOME: u8 = b'W';
const MAGIC: &[u8; 8] = b"weft-tcp";

pub type Challenge = [u8; 32];
pub type Hello = [u8; 28];

/// A process between one open and its close.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instance {
    pub name: ProcessName,
    pub epoch: u32,
}

impl Instance {
    fn encode(self) -> Vec<u8> {
        [self.name.job, self.name.rank, self.epoch].map(u32::to_le_bytes).concat()
    }
}

/// What admits a dialler to one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Password([u8; 16]);

impl Password {
    pub fn derive(secret: [u8; 16], owner: Instance) -> Self {
        Self(Self(secret).prove(&[b"password", &owner.encode()]))
    }

    fn prove(self, parts: &[&[u8]]) -> [u8; 16] {
        SipHasher24::new_with_key(&self.0).hash(&parts.concat()).as_bytes()
    }

    /// `serial` must be new to this password.
    pub fn challenge(self, serial: u64) -> Challenge {
        let serial = serial.to_le_bytes();
        joined(&[MAGIC, &serial, &self.prove(&[b"challenge", &serial])])
    }

    /// Answers a challenge, if the password's owner made it.
    pub fn answer(self, challenge: &[u8], me: Instance) -> Option<Hello> {
        let serial = u64::from_le_bytes(*challenge.get(MAGIC.len()..)?.first_chunk()?);
        same(challenge, &self.challenge(serial)).then(|| self.hello(serial, me))
    }

    fn hello(self, serial: u64, from: Instance) -> Hello {
        joined(&[&from.encode(), &self.prove(&[b"hello", &serial.to_le_bytes(), &from.encode()])])
    }

    /// Who answered the challenge `serial`, if they know the password.
    pub fn verify(self, serial: u64, hello: &[u8]) -> Option<Instance> {
        let [job, rank, epoch] = hello.as_chunks().0.first_chunk::<3>()?.map(u32::from_le_bytes);
        let from = Instance { name: ProcessName { job, rank }, epoch };
        same(hello, &self.hello(serial, from)).then_some(from)
    }
}

fn joined<const LEN: usize>(parts: &[&[u8]]) -> [u8; LEN] {
    parts.concat().try_into().expect("the parts fill the message")
}

/// Compares in a time that does not tell where the first difference is.
fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).fold(0, |difference, (a, b)| difference | (a ^ b)) == 0
}

/// Where an instance listens. It travels only through the launcher.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub password: Password,
    pub port: u16,
    pub ips: Vec<IpAddr>,
}

impl Address {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = [&self.password.0[..], &self.port.to_le_bytes()].concat();
        for ip in &self.ips {
            match ip {
                IpAddr::V4(ip) => bytes.extend([4].into_iter().chain(ip.octets())),
                IpAddr::V6(ip) => bytes.extend([6].into_iter().chain(ip.octets())),
            }
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (password, bytes) = bytes.split_first_chunk()?;
        let (port, mut bytes) = bytes.split_first_chunk()?;
        let mut ips = Vec::new();
        while let Some((family, rest)) = bytes.split_first() {
            let ip;
            (ip, bytes) = match family {
                4 => rest.split_first_chunk::<4>().map(|(ip, rest)| (IpAddr::from(*ip), rest))?,
                6 => rest.split_first_chunk::<16>().map(|(ip, rest)| (IpAddr::from(*ip), rest))?,
                _ => return None,
            };
            ips.push(ip);
        }
        (!ips.is_empty()).then_some(Self { password: Password(*password), port: u16::from_le_bytes(*port), ips })
    }
}
