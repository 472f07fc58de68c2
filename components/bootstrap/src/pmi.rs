//! The PMI-1 wire protocol on `PMI_FD`, as Hydra and `srun --mpi=pmi2` serve it: a line for a line, of `key=value` words.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use crate::guest::{Launcher, Place};

const KEY: &str = "weft-job";

/// It is used once more as the process exits.
static SERVER: OnceLock<UnixStream> = OnceLock::new();

pub struct Pmi {
    place: Place,
    store: String,
}

fn number<T: std::str::FromStr>(variable: &str) -> io::Result<T> {
    let number = std::env::var(variable).ok().and_then(|text| text.parse().ok());
    number.ok_or_else(|| io::Error::other(format!("{variable} is not a number")))
}

fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

fn tell(command: &str) -> io::Result<&'static UnixStream> {
    let mut server = SERVER.get().ok_or(io::ErrorKind::NotConnected)?;
    server.write_all(format!("cmd={command}\n").as_bytes())?;
    Ok(server)
}

/// Gives one field of the answer.
fn ask(command: &str, wanted: &str) -> io::Result<String> {
    let mut line = String::new();
    BufReader::new(tell(command)?).read_line(&mut line)?;
    // Intel's server leaves out the code.
    let value = field(&line, wanted).filter(|_| field(&line, "rc").is_none_or(|code| code == "0"));
    let name = command.split(' ').next().unwrap_or_default();
    value.map(str::to_owned).ok_or_else(|| io::Error::other(format!("the answer to {name} was {:?}", line.trim_end())))
}

impl Pmi {
    pub fn is_offered() -> bool {
        std::env::var_os("PMI_FD").is_some()
    }

    pub fn open() -> io::Result<Self> {
        let inherited = RawFd::from(number::<u16>("PMI_FD")?);
        // SAFETY: the launcher left this descriptor for us, and if a wrapper has closed it the calls on it only fail.
        let inherited = unsafe { BorrowedFd::borrow_raw(inherited) };
        rustix::net::sockopt::socket_type(inherited)
            .map_err(|_| io::Error::other("PMI_FD is not an open socket; a program in between may have closed it"))?;
        rustix::io::fcntl_setfd(inherited, rustix::io::FdFlags::CLOEXEC)?;
        let server = UnixStream::from(inherited.try_clone_to_owned()?);
        server.set_nonblocking(false)?;
        SERVER.get_or_init(|| server);

        ask("init pmi_version=1 pmi_subversion=1", "cmd")?;
        let app_number = ask("get_appnum", "appnum")?.parse().unwrap_or(0);
        let place = Place { rank: number("PMI_RANK")?, size: number("PMI_SIZE")?, app_number, take_leave };
        Ok(Self { place, store: ask("get_my_kvsname", "kvsname")? })
    }
}

fn take_leave(abort: Option<i32>) {
    // The process exits next, whatever the server makes of it.
    match abort {
        Some(status) => tell(&format!("abort exitcode={}", crate::exit_status(status))).map(drop).ok(),
        None => ask("finalize", "cmd").map(drop).ok(),
    };
}

impl Launcher for Pmi {
    fn place(&self) -> Place {
        self.place
    }

    fn broadcast(&mut self, value: Option<&str>) -> io::Result<String> {
        if let Some(value) = value {
            ask(&format!("put kvsname={} key={KEY} value={value}", self.store), "cmd")?;
        }
        ask("barrier_in", "cmd")?;
        ask(&format!("get kvsname={} key={KEY}", self.store), "value")
    }
}
