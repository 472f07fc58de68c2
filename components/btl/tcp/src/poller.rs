//! One level-triggered `epoll` over all of the transport's sockets.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use socket2::Socket;

#[derive(Clone, Copy, Debug)]
pub enum Token {
    Listener,
    Greeting(usize),
    Link(usize),
}

impl Token {
    fn data(self) -> EventData {
        EventData::new_u64(match self {
            Self::Listener => 0,
            Self::Greeting(index) => (index as u64) << 2 | 1,
            Self::Link(index) => (index as u64) << 2 | 2,
        })
    }

    fn from_data(data: EventData) -> Self {
        let index = (data.u64() >> 2) as usize;
        match data.u64() & 3 {
            0 => Self::Listener,
            1 => Self::Greeting(index),
            _ => Self::Link(index),
        }
    }
}

pub struct Poller(OwnedFd);

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    pub fn add(&self, socket: &Socket, token: Token) -> io::Result<()> {
        Ok(epoll::add(&self.0, socket, token.data(), EventFlags::IN)?)
    }

    /// Gives an added socket a new token, and says whether room to write is news too.
    pub fn change(&self, socket: &Socket, token: Token, writable: bool) {
        let flags = if writable { EventFlags::IN | EventFlags::OUT } else { EventFlags::IN };
        epoll::modify(&self.0, socket, token.data(), flags).expect("the socket was added");
    }

    /// Closing is not enough to remove a socket, since a child that the program forked may hold it too.
    pub fn close(&self, socket: Socket) {
        epoll::delete(&self.0, &socket).expect("the socket was added");
        // It fails for a socket that is not connected, which is as good.
        let _ = socket.shutdown(std::net::Shutdown::Both);
    }

    /// Appends the sockets that have news, without waiting.
    pub fn sweep(&self, ready: &mut Vec<Token>) {
        let mut events = [MaybeUninit::uninit(); 64];
        // The only possible error is an interruption, and the next sweep makes up for it.
        if let Ok((events, _)) = epoll::wait(&self.0, &mut events, Some(&Timespec::default())) {
            ready.extend(events.iter().map(|event: &epoll::Event| Token::from_data(event.data)));
        }
    }
}
