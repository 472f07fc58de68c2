//! What the providers at hand never bring about by themselves.

use std::cell::RefCell;
use std::rc::Rc;

use weft_conformance::btl::bench::Job;
use weft_conformance::btl::{Opener, RULES};
use weft_mca::{Mca, Overrides};
use weft_plugin_api::abi_stable::sabi_trait::TD_Opaque;
use weft_plugin_api::{BtlV1, ProcessName};

use super::*;
use crate::packet::LONG_PACKET;

weft_mca::builtin!(MANIFEST);

/// `adopt` gets each new module, and gives it back unless the test drives it itself.
fn opener(adopt: impl Fn(Ofi) -> Option<Ofi> + 'static) -> Box<Opener> {
    let given = [("btl_ofi_provider_include", "tcp"), ("btl_ofi_domain", "lo")];
    let settings = given.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let mca = Mca::load(&Overrides { settings, ..Overrides::default() }).unwrap();
    let settings = mca.settings(mca.component("btl", "ofi").unwrap());
    Box::new(move |host| {
        let module = adopt(Ofi::open(host, &settings)?).ok_or_else(|| Error::new("the test keeps it"))?;
        Ok(BtlV1::from_value(module, TD_Opaque))
    })
}

const LONGEST: usize = LONG_PACKET - OVERHEAD;

#[test]
fn local_memory_is_registered_where_a_provider_demands_it() {
    let open = opener(|mut ofi| {
        ofi.port.demands |= libfabric_sys::FI_MR_LOCAL;
        Some(ofi)
    });
    for rule in RULES.iter().filter(|rule| ["push", "one-sided"].contains(&rule.name)) {
        (rule.check)(&open).unwrap();
    }
}

#[test]
fn packets_are_put_in_order_and_those_without_the_password_are_dropped() {
    let kept = Rc::new(RefCell::new(None));
    let keeper = kept.clone();
    let open = opener(move |ofi| if ofi.host.identity.me.rank == 0 { Some(ofi) } else { keeper.replace(Some(ofi)) });
    let mut job = Job::new(&open, 1).unwrap();
    job.open(1).unwrap_err();
    let (mut sender, address) = (kept.take().unwrap(), job.rank(0).address.clone());
    let name = ProcessName { rank: 0, ..sender.host.identity.me };
    let contact = Contact { peer: Peer(0), name, epoch: 1, same_host: true, address: address[..].into() };
    let index = sender.try_connect(contact).unwrap().unwrap().0 as usize;
    let queue = |sender: &mut Ofi, byte| sender.append(index, Kind::Frame(Label(byte)), LONGEST).unwrap().fill(byte);

    (0..4).for_each(|byte| queue(&mut sender, byte));
    // A stranger's packet, with the number of the first.
    let link = &mut sender.links[index];
    (link.next_to_send, link.route) = (0, link.route.map(|(to, password)| (to, password ^ 1)));
    queue(&mut sender, 9);
    sender.links[index].waiting.make_contiguous().reverse();

    job.until("the packets never left", |_| Ok(sender.push())).unwrap();
    for byte in 0..4 {
        job.expect(1, 0, Label(byte), &[byte; LONGEST]).unwrap();
    }
    job.expect_silence().unwrap();
}
