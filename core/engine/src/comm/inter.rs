//! Making and merging intercommunicators.

use std::rc::Rc;

use weft_runtime::{Envelope, Header, Mode, ProcessName, derive_context};

use super::create::found;
use super::{Purpose, set_info};
use crate::errors::Scope;
use crate::{Class, Comm, Errhandler, Group, Handle, Info, Process, Rank, Result, Tag, p2p};

fn word_of(name: ProcessName) -> u64 {
    u64::from(name.job) << 32 | u64::from(name.rank)
}

fn name_of(word: u64) -> ProcessName {
    ProcessName { job: (word >> 32) as u32, rank: word as u32 }
}

/// Trades a list with the other leader, in a context that the user's messages cannot match.
fn trade(through: &Comm, leader: Rank, tag: Tag, ours: &[u64]) -> Result<Vec<u64>> {
    let leader = through.check_rank(leader, "remote_leader", Class::Rank)?;
    p2p::check_tag(tag)?;
    let (runtime, context) = (&through.runtime, through.derive(Purpose::Leaders, 0));
    let envelope = |source: u32| Envelope { context, source: source as i32, tag: tag.0 };
    let to = through.remote_group().unwrap_or(&through.group).peer(leader);
    let ours = p2p::Staged::from(ours.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>());
    let sending = ours.send(runtime, &Header { envelope: envelope(through.rank()), stamp: 0, to }, Mode::Standard);
    let claim = runtime.wait_for(|| runtime.claim(&envelope(leader)));
    let theirs = p2p::Staged::from(vec![0; claim.outcome.len]).receive(runtime, claim);
    runtime.wait_until(|| sending.transfer().is_complete());
    Ok(theirs.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
}

fn check_disjoint(local: &Group, remote: &Group) -> Result {
    match local.members().iter().position(|peer| remote.contains(peer)) {
        Some(rank) => fail!(Comm, "local rank {rank} is in the remote group too"),
        None => Ok(()),
    }
}

/// Both groups as one.
fn joined(local: &Group, remote: &Group, local_is_first: bool) -> Rc<Group> {
    let (first, second) = if local_is_first { (local, remote) } else { (remote, local) };
    local.with(first.members().iter().chain(second.members().iter()))
}

/// Puts the two sides in an order on which they agree.
fn goes_first(mpi: &Process, local: &Group, remote: &Group) -> Result<bool> {
    let runtime = mpi.runtime()?;
    Ok(runtime.name_of(local.peer(0)) < runtime.name_of(remote.peer(0)))
}

pub fn create_inter(
    mpi: &Process,
    local: &Rc<Comm>,
    leader: Rank,
    through: &dyn Fn() -> Result<Rc<Comm>>,
    remote_leader: Rank,
    tag: Tag,
) -> Result<Handle<Comm>> {
    local.check_intra()?;
    let leader = local.check_rank(leader, "local_leader", Class::Rank)?;
    let runtime = &local.runtime;
    let our_share = local.next_context();
    let traded = if local.rank() == leader {
        let names = local.group.members().iter().map(|peer| word_of(runtime.name_of(peer)));
        through().and_then(|through| trade(&through, remote_leader, tag, &Vec::from_iter(names.chain([our_share]))))
    } else {
        Ok(Vec::new())
    };
    let mut names = local.locally().bcast_vec(leader, local.locally().agree(traded)?)?;
    let their_share = names.pop().unwrap_or_default();
    let remote = local.group.with(names.into_iter().map(|word| runtime.peer(name_of(word))));
    check_disjoint(&local.group, &remote)?;
    let first = goes_first(mpi, &local.group, &remote)?;
    let shares = if first { [our_share, their_share] } else { [their_share, our_share] };
    let context = derive_context(0, &shares);
    let everyone = joined(&local.group, &remote, first);
    let job_size = runtime.job().size;
    if local.session().is_some() || everyone.members().iter().any(|peer| peer.0 >= job_size) {
        // Only the leaders need to have met before.
        runtime.block_on(runtime.meet(&format!("MPI_Intercomm_create {context}"), everyone.members(), &[]))?;
    }
    mpi.insert::<Comm>(Comm::inter(local, remote, context, first))
}

/// The remote group counts only at the leader, who tells its own side.
#[expect(clippy::too_many_arguments, reason = "the standard's signature")]
pub fn create_inter_from_groups(
    mpi: &Process,
    local: &Rc<Group>,
    leader: Rank,
    remote: &dyn Fn() -> Result<Rc<Group>>,
    remote_leader: Rank,
    tag: &str,
    info: Option<&Info>,
    handler: Option<&Errhandler>,
) -> Result<Handle<Comm>> {
    const CALL: &str = "MPI_Intercomm_create_from_groups";
    let handler = Errhandler::chosen(mpi, handler, Scope::Comm)?;
    if local.rank().is_none() {
        return Ok(Handle::NULL);
    }
    let leader = local.check_rank(leader, "local_leader")?;
    let side = found(mpi, local.clone(), CALL, tag, handler.clone())?;
    let runtime = &side.runtime;
    let names = if side.rank() == leader {
        remote().and_then(|remote| {
            if remote.size() > 0 {
                remote.check_rank(remote_leader, "remote_leader")?;
            }
            Ok(remote.members().iter().map(|peer| word_of(runtime.name_of(peer))).collect())
        })
    } else {
        Ok(Vec::new())
    };
    let names = side.locally().bcast_vec(leader, side.locally().agree(names)?)?;
    if names.is_empty() {
        return Ok(Handle::NULL);
    }
    let remote = local.with(names.into_iter().map(|word| runtime.peer(name_of(word))));
    check_disjoint(local, &remote)?;
    let first = goes_first(mpi, local, &remote)?;
    let context = found(mpi, joined(local, &remote, first), CALL, tag, handler)?.context();
    let comm = Comm::inter(&side, remote, context, first);
    set_info(mpi, &comm, info)?;
    mpi.insert::<Comm>(comm)
}

pub fn merge(mpi: &Process, comm: &Rc<Comm>, high: bool) -> Result<Handle<Comm>> {
    let remote = comm.check_inter()?;
    let mut remote_high = [i64::from(high)];
    comm.together().allreduce(&mut remote_high, i64::max)?;
    let first = if remote_high == [i64::from(high)] { comm.is_first() } else { !high };
    mpi.insert::<Comm>(comm.child(joined(&comm.group, remote, first), None, comm.next_context()))
}
