//! What is particular to tcp: its decoders, its addresses, and connections that it must refuse or report.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weft_conformance::btl::Opener;
use weft_conformance::btl::bench::Job;
use weft_mca::{Mca, Overrides};
use weft_plugin_api::abi_stable::sabi_trait::TD_Opaque;
use weft_plugin_api::{BtlV1, ProcessName};

use super::*;
use crate::handshake::{Challenge, Password};
use crate::wire::HEADER;

weft_mca::builtin!(MANIFEST);

const LABEL: Label = Label(1);
const STRANGER: Instance = Instance { name: ProcessName { job: 1, rank: 3 }, epoch: 1 };

pub fn settings(given: &[(&str, &str)]) -> Settings {
    let settings = given.iter().map(|(name, value)| (format!("btl_tcp_{name}"), value.to_string())).collect();
    let mca = Mca::load(&Overrides { settings, ..Overrides::default() }).unwrap();
    mca.settings(mca.component("btl", "tcp").unwrap())
}

fn opener(given: &[(&str, &str)]) -> Box<Opener> {
    let settings = settings(&[&[("if_include", "lo")], given].concat());
    Box::new(move |host| Ok(BtlV1::from_value(Tcp::open(host, &settings)?, TD_Opaque)))
}

fn address(job: &mut Job<'_>, rank: u32) -> Address {
    Address::decode(&job.rank(rank).address).unwrap()
}

fn deliver(job: &mut Job<'_>, from: u32, to: u32) -> Result<()> {
    job.send(from, to, LABEL, b"hello")?;
    job.expect(from, to, LABEL, b"hello")
}

/// Connects to rank 0 by hand, and gives its challenge.
fn call(job: &mut Job<'_>) -> (TcpStream, Challenge) {
    let (mut stream, mut challenge) = (TcpStream::connect(("127.0.0.1", address(job, 0).port)).unwrap(), [0; 32]);
    stream.set_nonblocking(true).unwrap();
    job.until("no challenge came", |_| Ok(stream.read_exact(&mut challenge).is_ok())).unwrap();
    (stream, challenge)
}

fn is_closed(stream: &mut TcpStream) -> bool {
    stream.read(&mut [0]).map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |len| len == 0)
}

#[test]
fn either_family_alone_carries_frames() {
    for (disabled, ip) in [("4", "::1"), ("6", "127.0.0.1")] {
        let open = opener(&[("disable_family", disabled)]);
        let mut job = Job::new(&open, 2).unwrap();
        assert_eq!(address(&mut job, 1).ips, [ip.parse::<std::net::IpAddr>().unwrap()]);
        deliver(&mut job, 0, 1).unwrap();
    }
}

#[test]
fn ports_come_from_the_range_until_it_is_used_up() {
    // Below the ports that the kernel hands out by itself.
    let open = opener(&[("port_min", "21350"), ("port_range", "2")]);
    let mut job = Job::new(&open, 2).unwrap();
    assert_eq!([0, 1].map(|rank| address(&mut job, rank).port), [21350, 21351]);
    deliver(&mut job, 0, 1).unwrap();
    assert!(job.open(2).unwrap_err().to_string().contains("no port from 21350 to 21351 is free"));
    job.close(1).unwrap();
    job.open(1).unwrap();
    deliver(&mut job, 0, 1).unwrap();
}

#[test]
fn both_sides_may_dial_at_once_in_any_interleaving() {
    let open = opener(&[]);
    for schedule in 0..128 {
        let mut job = Job::new(&open, 2).unwrap();
        assert!(
            job.try_send(0, 1, LABEL, b"there", false).unwrap() && job.try_send(1, 0, LABEL, b"back", false).unwrap()
        );
        for step in 0..7 {
            job.poll(schedule >> step & 1).unwrap();
        }
        job.expect(0, 1, LABEL, b"there").unwrap();
        job.expect(1, 0, LABEL, b"back").unwrap();
        job.expect_silence().unwrap();
        job.close_all().unwrap();
    }
}

#[test]
fn addresses_that_refuse_lie_or_stay_silent_are_passed_over() {
    let open = opener(&[("disable_family", "4")]);
    let mut job = Job::new(&open, 2).unwrap();
    let mut target = address(&mut job, 1);
    // Rank 1 takes connections to its port on these too, and drops them since it never offered them.
    target.ips.splice(0..0, ["127.0.0.2", "127.0.0.3"].map(|ip| ip.parse().unwrap()));
    job.rank(1).address = target.encode();
    deliver(&mut job, 0, 1).unwrap();

    let (both, only_ipv4) = (opener(&[]), opener(&[("disable_family", "6")]));
    let open = move |host: Host| if host.identity.me.rank == 0 { both(host) } else { only_ipv4(host) };
    let mut job = Job::new(&open, 2).unwrap();
    let mut target = address(&mut job, 1);
    let silent = TcpListener::bind(("::1", target.port)).unwrap();
    silent.set_nonblocking(true).unwrap();
    target.ips.insert(0, "::1".parse().unwrap());
    job.rank(1).address = target.encode();
    deliver(&mut job, 0, 1).unwrap();
    let mut overheard = Vec::new();
    silent.accept().unwrap().0.read_to_end(&mut overheard).unwrap();
    assert_eq!(overheard, []);
}

#[test]
fn a_peer_that_no_address_reaches_is_reported_with_each_cause() {
    let open = opener(&[]);
    let mut job = Job::new(&open, 2).unwrap();
    let port = address(&mut job, 1).port;
    job.abandon(1).unwrap();
    let error = deliver(&mut job, 0, 1).unwrap_err().to_string();
    for part in ["lost rank 1", &format!("127.0.0.1:{port}: "), &format!("[::1]:{port}: "), "btl_tcp_if_include"] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn a_peer_that_vanishes_is_reported() {
    let open = opener(&[]);
    let mut job = Job::new(&open, 2).unwrap();
    deliver(&mut job, 0, 1).unwrap();
    job.abandon(1).unwrap();
    let error = job.until("nothing was reported", |_| Ok(false)).unwrap_err().to_string();
    assert!(error.contains("rank 0 lost rank 1: the connection was lost"), "{error}");
}

#[test]
fn connections_without_the_secret_are_dropped_and_disturb_nothing() {
    let open = opener(&[]);
    let mut job = Job::new(&open, 2).unwrap();
    let (mut idle, first_challenge) = call(&mut job);
    let guessed = Password::derive([0; 16], STRANGER);
    let for_another_connection = address(&mut job, 0).password.answer(&first_challenge, STRANGER).unwrap();
    let wrong_secret = guessed.answer(&guessed.challenge(2), STRANGER).unwrap();
    for words in [&wrong_secret[..], &for_another_connection, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"] {
        let (mut stream, _) = call(&mut job);
        stream.write_all(words).unwrap();
        job.until("the stranger was kept", |_| Ok(is_closed(&mut stream))).unwrap();
    }
    let _crowd: Vec<_> = (0..256).map(|_| call(&mut job)).collect();
    job.until("idle strangers pile up", |_| Ok(is_closed(&mut idle))).unwrap();
    deliver(&mut job, 1, 0).unwrap();
    job.expect_silence().unwrap();
}

#[test]
fn records_that_make_no_sense_name_their_sender() {
    let open = opener(&[]);
    let encoded = |record: Record| {
        let mut bytes = vec![0; record.size()];
        record.encode(&mut bytes);
        bytes
    };
    let too_long = encoded(Record::Frame { label: LABEL, len: MAX_FRAME + 1 })[..HEADER].to_vec();
    for bytes in [vec![0xff; 8], too_long, encoded(Record::Data), encoded(Record::Get { region: 1, offset: 0, len: 8 })]
    {
        let mut job = Job::new(&open, 1).unwrap();
        let (mut stream, challenge) = call(&mut job);
        let hello = address(&mut job, 0).password.answer(&challenge, STRANGER).unwrap();
        stream.write_all(&[&hello[..], &bytes].concat()).unwrap();
        let error = job.until("nothing was reported", |_| Ok(false)).unwrap_err().to_string();
        assert!(error.contains("lost rank 3: it sent bytes that are not Weft's protocol"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_record_that_decodes_is_whole_and_encodes_to_the_same_bytes(
        start in (0u8..6, prop_oneof![Just(0), any::<u8>()], prop_oneof![Just(0), Just(24), 0u32..40, any::<u32>()]),
        body in vec(any::<u8>(), 0..48),
        cut in 0usize..64,
    ) {
        let mut bytes = [&[start.0, start.1, 0, 0], &start.2.to_le_bytes(), &body[..]].concat();
        bytes.truncate(cut);
        if let Ok(Some(record)) = Record::decode(&bytes) {
            let mut again = bytes[..record.size()].to_vec();
            again[..HEADER].fill(0xee);
            record.encode(&mut again);
            prop_assert_eq!(&again, &bytes[..record.size()]);
            prop_assert_eq!(Record::decode(&again[..again.len() - 1]), Ok(None));
        }
    }

    #[test]
    fn an_address_that_decodes_encodes_to_the_same_bytes(bytes in vec(prop_oneof![Just(4), Just(6), any::<u8>()], 16..42)) {
        if let Some(address) = Address::decode(&bytes) {
            prop_assert_eq!(address.encode(), bytes);
        }
    }

    #[test]
    fn no_changed_or_shortened_greeting_is_accepted(secret: [u8; 16], serial: u64, bit in 0usize..224) {
        let password = Password::derive(secret, STRANGER);
        let mut challenge = password.challenge(serial);
        let mut hello = password.answer(&challenge, STRANGER).unwrap();
        prop_assert_eq!(password.verify(serial, &hello), Some(STRANGER));
        prop_assert_eq!(password.answer(&challenge[..bit / 8], STRANGER), None);
        prop_assert_eq!(password.verify(serial, &hello[..bit / 8]), None);
        challenge[bit / 8] ^= 1 << (bit % 8);
        hello[bit / 8] ^= 1 << (bit % 8);
        prop_assert_eq!(password.answer(&challenge, STRANGER), None);
        prop_assert_eq!(password.verify(serial, &hello), None);
    }
}
