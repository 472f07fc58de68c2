//! Groups: ordered sets of processes. Each operation takes time linear in the groups' sizes.

use std::collections::HashSet;
use std::rc::Rc;

use weft_runtime::{Members, Peer};

use crate::{Class, Comparison, Error, Handle, Kind, Object, Process, Rank, Result, Session, Table};

pub struct Group {
    members: Rc<Members>,
    me: Peer,
    rank: Option<u32>,
    /// `None` in the world model.
    session: Option<Rc<Session>>,
}

impl Group {
    pub const EMPTY: Handle<Self> = Handle::from_raw(0x109);

    pub(crate) fn new(members: Members, me: Peer, session: Option<Rc<Session>>) -> Self {
        Self { rank: members.position(me).map(|rank| rank as u32), members: Rc::new(members), me, session }
    }

    /// A group of the world model.
    pub fn of(members: Members, me: Peer) -> Rc<Self> {
        Rc::new(Self::new(members, me, None))
    }

    /// Another group of the same session.
    pub fn with(&self, peers: impl IntoIterator<Item = Peer>) -> Rc<Self> {
        Rc::new(Self::new(peers.into_iter().collect(), self.me, self.session.clone()))
    }

    /// The members at these ranks, which are distinct and in range.
    pub fn select(&self, ranks: impl IntoIterator<Item = u32>) -> Rc<Self> {
        self.with(ranks.into_iter().map(|rank| self.peer(rank)))
    }

    pub fn prefix(&self, size: u32) -> Rc<Self> {
        self.select(0..size)
    }

    #[inline]
    pub fn members(&self) -> &Rc<Members> {
        &self.members
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.members.len() as u32
    }

    /// This process's rank, if it is a member.
    #[inline]
    pub fn rank(&self) -> Option<u32> {
        self.rank
    }

    /// Panics if the rank is out of range.
    #[inline]
    pub fn peer(&self, rank: u32) -> Peer {
        self.members.get(rank as usize).expect("a rank is checked before it is used")
    }

    pub fn position(&self, peer: Peer) -> Option<u32> {
        self.members.position(peer).map(|rank| rank as u32)
    }

    pub fn contains(&self, peer: Peer) -> bool {
        self.position(peer).is_some()
    }

    pub(crate) fn session(&self) -> Option<&Rc<Session>> {
        self.session.as_ref()
    }

    pub fn compare(&self, other: &Self) -> Comparison {
        if self.members == other.members {
            Comparison::Ident
        } else if self.size() == other.size() && self.members.iter().all(|peer| other.contains(peer)) {
            Comparison::Similar
        } else {
            Comparison::Unequal
        }
    }

    pub(crate) fn check_rank(&self, rank: Rank, name: &str) -> Result<u32> {
        let why = format_args!("but the group has {} ranks", self.members.len());
        rank.below(self.size()).ok_or_else(|| Error::argument(Class::Rank, name, rank.0, why))
    }

    /// An empty result is `MPI_GROUP_EMPTY`.
    pub fn hand_out(self: Rc<Self>, mpi: &Process) -> Result<Handle<Self>> {
        if self.size() == 0 { Ok(Self::EMPTY) } else { mpi.insert::<Self>(self) }
    }

    /// Checks that the ranks are in range and distinct. It stops at the first that is not, however many follow.
    fn distinct(&self, ranks: impl Iterator<Item = Rank>, name: &str) -> Result<(Vec<u32>, HashSet<u32>)> {
        let mut seen = HashSet::new();
        let checked = ranks.map(|rank| {
            let index = self.check_rank(rank, name)?;
            ensure!(seen.insert(index), Rank, "{name} is {rank} twice");
            Ok(index)
        });
        Ok((checked.collect::<Result<_>>()?, seen))
    }

    fn choose(&self, mpi: &Process, ranks: impl Iterator<Item = Rank>, choice: Choice) -> Result<Handle<Self>> {
        let (listed, seen) = self.distinct(ranks, "a listed rank")?;
        match choice {
            Choice::Include => self.select(listed),
            Choice::Exclude => self.select((0..self.size()).filter(|rank| !seen.contains(rank))),
        }
        .hand_out(mpi)
    }
}

impl Kind for Group {
    const NOUN: &str = "group";
    const NULL_NAME: &str = "MPI_GROUP_NULL";
    const NULL: u32 = 0x108;
    const CLASS: Class = Class::Group;
}

impl Object for Group {
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.groups
    }
}

pub(crate) fn define(mpi: &Process) {
    mpi.groups.define(Group::EMPTY, Group::of(Members::default(), Peer(u32::MAX)));
}

/// What to do with listed ranks.
#[derive(Clone, Copy)]
pub enum Choice {
    Include,
    Exclude,
}

pub fn listed(mpi: &Process, group: &Group, ranks: &[i32], choice: Choice) -> Result<Handle<Group>> {
    group.choose(mpi, ranks.iter().copied().map(Rank), choice)
}

pub fn ranges(mpi: &Process, group: &Group, ranges: &[[i32; 3]], choice: Choice) -> Result<Handle<Group>> {
    for &[first, last, stride] in ranges {
        ensure!(stride != 0, Arg, "the range from {first} to {last} has a stride of 0");
        let leads_there = first == last || (first < last) == (stride > 0);
        ensure!(leads_there, Arg, "a stride of {stride} does not lead from {first} to {last}");
    }
    let ranks = ranges.iter().flat_map(|range| {
        let [first, last, stride] = range.map(i64::from);
        (0..=(last - first) / stride).map(move |step| Rank((first + step * stride) as i32))
    });
    group.choose(mpi, ranks, choice)
}

pub fn union(mpi: &Process, first: &Group, second: &Group) -> Result<Handle<Group>> {
    let added = second.members.iter().filter(|peer| !first.contains(*peer));
    let model = if first.size() == 0 { second } else { first };
    model.with(first.members.iter().chain(added)).hand_out(mpi)
}

pub fn intersection(mpi: &Process, first: &Group, second: &Group) -> Result<Handle<Group>> {
    first.with(first.members.iter().filter(|peer| second.contains(*peer))).hand_out(mpi)
}

pub fn difference(mpi: &Process, first: &Group, second: &Group) -> Result<Handle<Group>> {
    first.with(first.members.iter().filter(|peer| !second.contains(*peer))).hand_out(mpi)
}

pub fn translate_ranks(_: &Process, from: &Group, ranks: &[Rank], to: &Group) -> Result<Vec<Rank>> {
    let translate = |&rank| match rank {
        Rank::NULL => Ok(rank),
        _ => Ok(to.position(from.peer(from.check_rank(rank, "one of ranks1")?)).into()),
    };
    ranks.iter().map(translate).collect()
}

/// Constructors return `MPI_GROUP_EMPTY`, so it may be freed like any other result.
pub fn free(mpi: &Process, group: &mut Handle<Group>) -> Result {
    if *group == Group::EMPTY {
        *group = Handle::NULL;
        return Ok(());
    }
    mpi.free(group, "group").map(drop)
}
