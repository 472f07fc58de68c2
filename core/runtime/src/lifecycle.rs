//! The btl and pml frameworks: which components open, and how they close.

use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};

use weft_bootstrap::Bootstrap;
use weft_mca::{Choice, Mca, Module, Plan};
use weft_plugin_api::abi_stable::library::RootModule;
use weft_plugin_api::btl::Channel;
use weft_plugin_api::links::Link;
use weft_plugin_api::{BtlV1, Error, Host, PluginRef, Result};

use crate::pace::MOST_LINKS;
use crate::{Runtime, plugins};

/// The open btl framework.
struct Transports(Rc<Runtime>);

/// The open pml framework. A framework that needs "pml" finds the runtime here.
pub struct Messaging(Rc<Runtime>);

impl Messaging {
    pub fn runtime(&self) -> &Rc<Runtime> {
        &self.0
    }
}

/// A plan that opens "btl" and "pml". The caller adds the frameworks that stand on them.
pub fn plan<'a>(mca: &'static Mca, bootstrap: Rc<dyn Bootstrap>) -> Plan<'a> {
    static EPOCH: AtomicU32 = AtomicU32::new(1);
    Plan::default()
        .framework("btl", &[], move |_| {
            let transports = Transports(Rc::new(Runtime::new(mca, bootstrap, EPOCH.fetch_add(1, Ordering::Relaxed))));
            match transports.0.open_transports() {
                Ok(()) => Ok(transports),
                Err(cause) => {
                    let _ = transports.close();
                    Err(cause)
                }
            }
        })
        .framework("pml", &["btl"], |open| {
            let runtime = open.get::<Transports>().0.clone();
            runtime.open_pml()?;
            Ok(Messaging(runtime))
        })
}

impl Runtime {
    fn open_transports(&self) -> Result<()> {
        let job = self.directory.bootstrap.job();
        for choice in self.mca.select("btl").chosen {
            // On one host, a network would only slow the start.
            let needless = job.local_size == job.size && self.has_shared_memory() && !choice.asked;
            if needless && choice.component.name != "self" {
                self.unopened.borrow_mut().push(choice);
            } else {
                self.open_transport(&choice)?;
            }
        }
        self.publish()
    }

    /// Opens the transports that a one-host job put off, now that it meets another host.
    pub(crate) fn open_network(&self) -> Result<()> {
        let unopened = self.unopened.take();
        if unopened.is_empty() {
            return Ok(());
        }
        unopened.iter().try_for_each(|choice| self.open_transport(choice))?;
        self.publish()
    }

    fn open_transport(&self, choice: &Choice<'_>) -> Result<()> {
        let Some(btl) = self.open_plugin::<BtlV1>(choice)? else { return Ok(()) };
        self.add_to_card(&choice.component.name, btl.address().into());
        let mut fabric = self.fabric.borrow_mut();
        if fabric.wiring.links.links.len() == MOST_LINKS {
            return Err(Error::new(format_args!(
                "at most {MOST_LINKS} btl components can be open: name fewer in --mca btl"
            )));
        }
        fabric.wiring.links.links.push(Link::new(btl));
        Ok(())
    }

    fn open_pml(&self) -> Result<()> {
        for choice in self.mca.select("pml").chosen {
            if let Some(pml) = self.open_plugin(&choice)? {
                self.fabric.borrow_mut().pml = Some(pml);
                return Ok(());
            }
        }
        Err(Error::new("no pml component could be opened\n  `weft info --why pml` shows those that were found"))
    }

    /// The job goes on without a component, unless it was asked for.
    fn open_plugin<M>(&self, choice: &Choice<'_>) -> Result<Option<M>>
    where
        PluginRef<Host, M>: RootModule + Send + Sync,
    {
        match plugins::open(self.mca, choice.component, choice.asked, &self.lender) {
            Ok(module) => return Ok(Some(module)),
            Err(failure) if choice.asked => return Err(failure.cause),
            Err(failure) if failure.is_fault => self.directory.bootstrap.warn(&failure.cause.to_string()),
            Err(failure) => tracing::info!(target: "weft_btl", "{}", failure.cause),
        }
        Ok(None)
    }
}

impl Module for Messaging {
    /// Drains, says farewell, and closes the pml. No step waits for a peer to close too.
    fn close(self) -> Result<()> {
        let runtime = &self.0;
        runtime.closing.set(true);
        runtime.directory.questions.stop();
        runtime.stop_helper();
        runtime.wait_until(|| {
            let fabric = runtime.fabric.borrow();
            fabric.busy == 0 && fabric.detached_sends == 0
        });
        let pml = runtime.fabric.borrow_mut().pml.take();
        runtime.tasks.clear();
        // The core's own channel counts seals to the end.
        runtime.fabric.borrow_mut().listeners[..Channel::Core as usize].fill(None);
        runtime.seal();
        runtime.wait_until(|| {
            let links = &mut runtime.fabric.borrow_mut().wiring.links.links;
            links.iter_mut().filter_map(|link| (!link.btl.farewell()).then_some(())).count() == 0
        });
        pml.map_or(Ok(()), |mut pml| pml.close().into_result())
    }
}

impl Module for Transports {
    fn close(self) -> Result<()> {
        let runtime = &self.0;
        runtime.report_close();
        let links = std::mem::take(&mut runtime.fabric.borrow_mut().wiring.links).links;
        let named = links.into_vec().into_iter().zip(runtime.transport_names()).rev();
        let withdrawn = runtime.withdraw_card();
        let close = |(mut link, name): (Link, String)| link.btl.close().err().map(|cause| format!("{name}: {cause}"));
        let mut failures: Vec<String> = named.filter_map(|named| close(named).into()).collect();
        failures.extend(withdrawn.and(runtime.heap().withdraw_all()).err().map(|cause| cause.to_string()));
        if failures.is_empty() { Ok(()) } else { Err(Error::new(failures.join("; "))) }
    }
}
