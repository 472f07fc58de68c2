//! Sockets: making them, and asking the kernel about them.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::time::Duration;

use socket2::{Domain, Socket, TcpKeepalive, Type};
use weft_plugin_api::{Error, Result, Settings};

/// Listens on one port for both families, and gives that port.
pub fn listen(with_ipv6: bool, settings: &Settings, timeout: Duration) -> Result<(Socket, u16)> {
    let any = if with_ipv6 { IpAddr::from(Ipv6Addr::UNSPECIFIED) } else { Ipv4Addr::UNSPECIFIED.into() };
    let first = settings.integer("port_min") as u16;
    let last = if first == 0 { 0 } else { first.saturating_add(settings.integer("port_range") as u16 - 1) };
    for port in first..=last {
        let address = SocketAddr::new(any, port);
        // Accepted sockets inherit the options.
        let socket = new(address, timeout)?;
        if with_ipv6 {
            socket.set_only_v6(false)?;
        }
        socket.set_reuse_address(port != 0)?;
        match socket.bind(&address.into()).and_then(|()| socket.listen(i32::MAX)) {
            Ok(()) => return Ok(local_address(&socket).map(|bound| (socket, bound.port()))?),
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            Err(error) => return Err(Error::from(error).during(format_args!("listening on port {port}"))),
        }
    }
    Err(Error::new(format_args!(
        "no port from {first} to {last} is free; each rank of a host needs one, so raise btl_tcp_port_range"
    )))
}

/// Starts to connect.
pub fn dial(to: SocketAddr, timeout: Duration) -> io::Result<Socket> {
    let socket = new(to, timeout)?;
    match socket.connect(&to.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        // TCP connects a socket to itself if it happens to get the very port that nobody listens on.
        _ if local_address(&socket)? == to => Err(ErrorKind::ConnectionRefused.into()),
        _ => Ok(socket),
    }
}

fn new(address: SocketAddr, timeout: Duration) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_tcp_nodelay(true)?;
    let pause = (timeout / 6).max(Duration::from_secs(1));
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(pause * 2).with_interval(pause).with_retries(4))?;
    Ok(socket)
}

pub fn local_address(socket: &Socket) -> io::Result<SocketAddr> {
    let address = socket.local_addr()?.as_socket().ok_or(ErrorKind::InvalidData)?;
    Ok(SocketAddr::new(address.ip().to_canonical(), address.port()))
}

/// Whether the peer's kernel has confirmed every byte that was written.
pub fn all_acknowledged(socket: &Socket) -> bool {
    let mut unacknowledged: libc::c_int = 0;
    // SAFETY: this request stores one int.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut unacknowledged) };
    unacknowledged == 0
}

/// Whether the peer's host has ignored our packets for `timeout`. Keepalive does not cover a connection with
/// unsent data, and `TCP_USER_TIMEOUT` would also end one whose receiver is merely busy.
pub fn is_cut(socket: &Socket, timeout: Duration) -> bool {
    let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: `tcp_info` is plain integers, and the kernel stores at most `len` bytes.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut len);
        info
    };
    info.tcpi_retransmits.max(info.tcpi_probes) >= 3 && u128::from(info.tcpi_last_ack_recv) >= timeout.as_millis()
}

/// Says what to do about an error, where that is known.
pub fn explained(error: &io::Error) -> String {
    let out_of_files = error.raw_os_error() == Some(libc::EMFILE);
    format!("{error}{}", if out_of_files { "; each peer needs a socket, so raise `ulimit -n`" } else { "" })
}
