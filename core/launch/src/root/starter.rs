//! Takes jobs from a request to running ranks: finds their hosts, waits for those hosts' servers, and launches.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use weft_bootstrap::layout::Layout;
use weft_bootstrap::wire::{Name, Program, random_id};
use weft_bootstrap::{Answer, HostId};

use super::supervisor::{Effect, HostState, Job, Rank, Supervisor};
use crate::message::{Asker, Ending, Exit, Fault, JobRecord, Launch, Order, Stage};
use crate::plan::binding::{Binding, Level, Target};
use crate::plan::hosts::{self, Slots};
use crate::plan::placement::{Mapping, Offer};
use crate::plan::{Plan, Result};

pub struct Starter {
    pub plan: Plan,
    by_name: HashMap<String, HostId>,
    /// Jobs that wait for their hosts, with who spawned each.
    queue: VecDeque<(Launch, Option<Asker>)>,
    launching: BTreeMap<u32, Launching>,
    /// A job of another launcher, with the hosts of the ranks that have come so far.
    adopting: Option<(u32, u32, BTreeMap<u32, HostId>)>,
}

struct Launching {
    spawner: Option<Asker>,
    hosts: BTreeSet<HostId>,
}

impl Starter {
    pub(super) fn new(mut plan: Plan) -> Self {
        let mut first = Launch { programs: std::mem::take(&mut plan.launch.programs), ..plan.launch.clone() };
        plan.anchor(&mut first.programs);
        let queue = if first.programs.is_empty() { VecDeque::new() } else { [(first, None)].into() };
        Self { plan, by_name: HashMap::new(), queue, launching: BTreeMap::new(), adopting: None }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.queue.is_empty() && self.adopting.is_none()
    }

    pub(super) fn spawn(
        &mut self,
        asker: Asker,
        mut programs: Vec<Program>,
        parent: Vec<u8>,
        supervisor: &mut Supervisor,
    ) {
        self.plan.anchor(&mut programs);
        // The first job has divided the processors among its own ranks.
        let binding = Binding { target: Target::Nothing, ..Binding::default() };
        let launch = Launch { programs, parent: Some(parent), reader: None, binding, ..self.plan.launch.clone() };
        self.queue.push_back((launch, Some(asker)));
        self.advance(supervisor);
    }

    /// Expects the ranks of a job that another launcher has started.
    pub fn adopt(&mut self, job: u32, size: u32) {
        self.adopting = Some((job, size, BTreeMap::new()));
        self.plan.hosts.clear();
    }

    /// The id for a server that has called in by itself.
    pub fn admit(&mut self, name: &str, supervisor: &mut Supervisor) -> Option<HostId> {
        let starting = HostState::Starting { until: supervisor.now() + self.plan.start_timeout };
        if self.adopting.is_some() {
            let id = supervisor.add_host(name.to_owned(), starting);
            self.by_name.entry(name.to_ascii_lowercase()).or_insert(id);
            return Some(id);
        }
        let id = *self.by_name.get(&name.to_ascii_lowercase())?;
        matches!(supervisor.host(id)?.state, HostState::Starting { .. }).then_some(id)
    }

    pub(super) fn arrived(&mut self, process: Name, host: HostId, supervisor: &mut Supervisor) {
        let Some((_, size, hosts)) =
            self.adopting.as_mut().filter(|(job, size, _)| process < Name { job: *job, rank: *size })
        else {
            return;
        };
        hosts.insert(process.rank, host);
        if hosts.len() == *size as usize
            && let Some((job, size, hosts)) = self.adopting.take()
        {
            let cores = supervisor.hosts.iter().filter_map(|host| host.shape).map(|shape| shape.count(Level::Core));
            let universe_size = self.plan.universe_size.unwrap_or(cores.sum()).max(size);
            let launch = Launch { job, universe_size, ..Launch::default() };
            self.launch(launch, None, &hosts.into_values().collect::<Vec<_>>(), supervisor);
        }
    }

    /// Launches the waiting jobs whose hosts are ready.
    pub(super) fn advance(&mut self, supervisor: &mut Supervisor) {
        let awaited = |state: &HostState| matches!(state, HostState::Starting { .. });
        let settled = |supervisor: &Supervisor| {
            let states = || supervisor.hosts.iter().map(|host| &host.state);
            !states().any(awaited) || states().any(|state| matches!(state, HostState::Failed(_)))
        };
        while !supervisor.is_ending()
            && settled(supervisor)
            && let Some((mut launch, spawner)) = self.queue.pop_front()
        {
            match self.place(&mut launch, supervisor) {
                Ok(Some(hosts)) => {
                    let job = if supervisor.job_ids.is_empty() { random_id() } else { supervisor.job_ids.end };
                    self.launch(Launch { job, ..launch }, spawner, &hosts, supervisor);
                }
                Ok(None) => return self.queue.push_front((launch, spawner)),
                Err(text) => refuse(spawner, Fault::new(text), supervisor),
            }
        }
    }

    fn host_named(&mut self, name: &str, supervisor: &mut Supervisor) -> HostId {
        *self.by_name.entry(name.to_ascii_lowercase()).or_insert_with(|| {
            let own = is_own(name, &supervisor.hosts[0].name);
            if own { supervisor.id } else { supervisor.add_host(name.to_owned(), HostState::Unused) }
        })
    }

    /// The hosts that a program may use, each once.
    fn candidates(&mut self, list: Option<&str>, supervisor: &mut Supervisor) -> Result<Vec<(HostId, Slots)>> {
        let listed = list.map_or_else(|| Ok(self.plan.hosts.clone()), hosts::parse_list)?;
        if listed.is_empty() {
            let adopted = supervisor.jobs.values().any(|job| job.adopted);
            let all = (supervisor.id..).zip(&supervisor.hosts).filter(|&(id, _)| adopted || id == supervisor.id);
            return Ok(all
                .map(|(id, host)| (id, Slots { host: host.name.clone(), count: None, most: None }))
                .collect());
        }
        let own = supervisor.hosts[0].name.clone();
        let rename = |slots: Slots| match self.host_named(&slots.host, supervisor) == supervisor.id {
            true => Slots { host: own.clone(), ..slots },
            false => slots,
        };
        let merged = hosts::merge(listed.into_iter().map(rename).collect());
        Ok(merged.into_iter().map(|slots| (self.host_named(&slots.host, supervisor), slots)).collect())
    }

    /// The host of each rank, or `None` while some host is not ready.
    fn place(&mut self, launch: &mut Launch, supervisor: &mut Supervisor) -> Result<Option<Vec<HostId>>> {
        let mapping =
            if launch.parent.is_some() { Mapping { width: 1, ..self.plan.mapping } } else { self.plan.mapping };
        let (mut placed, mut added, mut slots) = (Vec::new(), HashMap::<HostId, u32>::new(), HashMap::new());
        for program in &mut launch.programs {
            let candidates = self.candidates(program.hosts.as_deref(), supervisor)?;
            let offer = |(id, listed): &(HostId, Slots)| {
                let host = supervisor.host(*id)?;
                let taken = host.live_ranks + added.get(id).unwrap_or(&0);
                Some(Offer { slots: mapping.slots(listed.count, host.shape)?, most: listed.most, taken })
            };
            let Some(offers) = candidates.iter().map(offer).collect::<Option<Vec<_>>>() else {
                let unmeasured: Vec<_> =
                    candidates.iter().filter(|host| offer(host).is_none()).map(|(id, _)| *id).collect();
                return self.contact(unmeasured, supervisor).map(|_| None);
            };
            slots.extend(candidates.iter().zip(&offers).map(|((id, _), offer)| (*id, offer.slots)));
            let chosen = mapping.place(program.count, &offers)?;
            program.count = Some(chosen.len() as u32);
            for (id, _) in chosen.into_iter().map(|index| &candidates[index]) {
                *added.entry(*id).or_default() += 1;
                placed.push(*id);
            }
        }
        if let Some(reader) = launch.reader.filter(|&reader| reader as usize >= placed.len()) {
            return Err(format!("--stdin names rank {reader}, but the job has only {} ranks", placed.len()));
        }
        let ready = self.contact(added.into_keys(), supervisor)?;
        let slots = slots.into_values().fold(0, u32::saturating_add);
        let running: u32 = supervisor.hosts.iter().map(|host| host.live_ranks).sum();
        launch.universe_size = self.plan.universe_size.unwrap_or(slots).max(running + placed.len() as u32);
        Ok(ready.then_some(placed))
    }

    /// Starts servers where there are none, and tells whether all are ready.
    fn contact(&self, hosts: impl IntoIterator<Item = HostId>, supervisor: &mut Supervisor) -> Result<bool> {
        let (mut new, mut ready) = (Vec::new(), true);
        for id in hosts.into_iter().collect::<BTreeSet<_>>() {
            let Some(host) = supervisor.host(id) else { continue };
            match &host.state {
                HostState::Failed(text) => return Err(text.clone()),
                HostState::Unused => new.push((id, host.name.clone())),
                _ => {}
            }
            ready &= host.state == HostState::Ready;
        }
        let until = supervisor.now() + self.plan.start_timeout;
        for &(id, _) in &new {
            supervisor.host_mut(id).into_iter().for_each(|host| host.state = HostState::Starting { until });
        }
        if !new.is_empty() {
            supervisor.effects.push(Effect::Contact(new));
        }
        Ok(ready)
    }

    fn launch(&mut self, mut launch: Launch, spawner: Option<Asker>, hosts: &[HostId], supervisor: &mut Supervisor) {
        launch.ordinal = supervisor.job_ids.len() as u32 + 1;
        supervisor.job_ids = launch.job + 1 - launch.ordinal..launch.job + 1;
        self.plan.universe_size.get_or_insert(launch.universe_size);
        let ranks = hosts.iter().map(|&host| Rank { host, ..Rank::default() }).collect();
        let job = Job { ranks, live_ranks: hosts.len(), cancelled: false, adopted: launch.programs.is_empty() };
        supervisor.jobs.insert(launch.job, job);
        for &host in hosts {
            supervisor.host_mut(host).into_iter().for_each(|host| host.live_ranks += 1);
        }
        let record = JobRecord { id: launch.job, root: supervisor.id, layout: Layout::new(hosts) };
        supervisor.effects.push(Effect::Announce(record));
        let hosts: BTreeSet<HostId> = hosts.iter().copied().collect();
        // The root's own host comes last, so that the others work while it does.
        for &host in hosts.iter().rev() {
            supervisor.order(host, Order::Launch(Box::new(launch.clone())));
        }
        self.launching.insert(launch.job, Launching { spawner, hosts });
    }

    pub(super) fn started(
        &mut self,
        host: HostId,
        job: u32,
        ranks: &[(u32, i32)],
        fault: Option<Fault>,
        supervisor: &mut Supervisor,
    ) {
        for &(rank, pid) in ranks {
            supervisor.rank_mut(Name { job, rank }).into_iter().for_each(|rank| rank.pid = pid);
        }
        let Some(fault) = fault else {
            if let Some(launching) = self.launching.get_mut(&job)
                && launching.hosts.remove(&host)
                && launching.hosts.is_empty()
                && let Some(Launching { spawner: Some(spawner), .. }) = self.launching.remove(&job)
            {
                supervisor.answer(spawner, Ok(Answer::Job(job)));
            }
            return;
        };
        let Some(state) = supervisor.jobs.get_mut(&job) else { return };
        state.cancelled = true;
        let unstarted = (0..).zip(&state.ranks).filter(|(_, rank)| rank.host == host && rank.pid == 0);
        for rank in unstarted.map(|(rank, _)| rank).collect::<Vec<_>>() {
            supervisor.record_exit(Name { job, rank }, Exit { how: Ending::Unseen, stage: Stage::BeforeInit });
        }
        if let Some(Launching { spawner, .. }) = self.launching.remove(&job) {
            supervisor.order_all(&Order::Cancel { job });
            refuse(spawner, fault, supervisor);
        }
    }
}

/// A spawn that fails is the caller's error; a first job that fails is the end.
fn refuse(spawner: Option<Asker>, fault: Fault, supervisor: &mut Supervisor) {
    match spawner {
        Some(spawner) => supervisor.answer(spawner, Err(fault.text)),
        None => supervisor.fail(fault),
    }
}

/// Asks no name server, which could take seconds. An alias that this misses is reached through the agent.
fn is_own(name: &str, own_name: &str) -> bool {
    if let Ok(address) = name.parse::<std::net::IpAddr>() {
        return address.is_loopback() || weft_bootstrap::door::addresses().contains(&address);
    }
    let same = |short: &str, long: &str| long.split('.').next().is_some_and(|first| first.eq_ignore_ascii_case(short));
    let slurm_name = std::env::var("SLURMD_NODENAME").is_ok_and(|own| own.eq_ignore_ascii_case(name));
    name == "localhost"
        || name.eq_ignore_ascii_case(own_name)
        || same(name, own_name)
        || same(own_name, name)
        || slurm_name
}
