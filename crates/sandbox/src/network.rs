//! Reaching the sandbox's loopback from the supervisor.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;

use procfs::net::{TcpNetEntry, TcpState};
use procfs::process::{FDTarget, Process as Entry};

use crate::wire::{self, Order};
use crate::{Process, Sandbox};

impl Sandbox {
    /// Listens on `127.0.0.1` inside.
    pub fn listen_tcp(&self, port: u16) -> io::Result<TcpListener> {
        self.listen_at(SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port))
    }

    pub fn listen_at(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket_for(address.ip())?;
        rustix::net::sockopt::set_socket_reuseaddr(&socket, true)?;
        // Pacing, as BBR does it, only costs time on loopback. Any algorithm works if this one is refused.
        let _ = rustix::net::sockopt::set_tcp_congestion(&socket, "reno");
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, libc::SOMAXCONN)?;
        Ok(socket.into())
    }

    /// Connects to a server inside, on either loopback address.
    pub fn connect_tcp(&self, port: u16) -> io::Result<TcpStream> {
        let connect = |host: IpAddr| -> io::Result<TcpStream> {
            let socket = self.socket_for(host)?;
            rustix::net::connect(&socket, &SocketAddr::new(host, port))?;
            Ok(socket.into())
        };
        connect(Ipv4Addr::LOCALHOST.into())
            .or_else(|error| connect(Ipv6Addr::LOCALHOST.into()).or(Err(error)))
    }

    /// The ports that are listened on inside, the supervisor's own included.
    pub fn listening_ports(&self) -> Vec<u16> {
        let listening = self.connections().filter(|entry| entry.state == TcpState::Listen);
        listening.map(|entry| entry.local_address.port()).collect()
    }

    /// How many TCP sockets there are inside, for IPv4 and IPv6. Listing them makes the kernel
    /// walk the whole machine's table, which takes a hundred times as long as this.
    pub fn socket_counts(&self) -> [Option<u32>; 2] {
        ["sockstat", "sockstat6"].map(|name| {
            let table =
                std::fs::read_to_string(format!("/proc/{}/net/{name}", self.init.pid)).ok()?;
            table.lines().find(|line| line.starts_with("TCP"))?.split(' ').nth(2)?.parse().ok()
        })
    }

    /// The process whose connection comes from `port`.
    pub fn connection_owner(&self, port: u16) -> Option<Process> {
        let from_port = |entry: &TcpNetEntry| {
            entry.local_address.port() == port && entry.state == TcpState::Established
        };
        let socket = self.connections().find(from_port)?.inode;
        let holds = |process: &Entry| {
            let mut open = process.fd().into_iter().flatten().flatten();
            open.any(|file| matches!(file.target, FDTarget::Socket(inode) if inode == socket))
        };
        Process::with_id(self.processes().into_iter().rfind(holds)?.pid)
    }

    fn connections(&self) -> impl Iterator<Item = TcpNetEntry> {
        let tables = Entry::new(self.init.pid).map(|init| [init.tcp(), init.tcp6()]);
        tables.into_iter().flatten().flatten().flatten()
    }

    fn socket_for(&self, host: IpAddr) -> io::Result<OwnedFd> {
        let (_, sent) = self
            .init
            .order(&Order::Socket { v6: host.is_ipv6() }, &[])
            .map_err(io::Error::other)?;
        wire::exactly(sent).map(|[socket]| socket)
    }
}

/// The ports that are listened on outside, less those that this process publishes.
pub fn ports_of_the_host() -> Vec<u16> {
    let Ok(this) = Entry::myself() else { return Vec::new() };
    let own: Vec<_> = this.fd().into_iter().flatten().flatten().map(|file| file.target).collect();
    let is_own =
        |socket| own.iter().any(|it| matches!(it, FDTarget::Socket(own) if *own == socket));
    let all = [this.tcp(), this.tcp6()].into_iter().flatten().flatten();
    let listening = all.filter(|entry| entry.state == TcpState::Listen && !is_own(entry.inode));
    listening.map(|entry| entry.local_address.port()).collect()
}
