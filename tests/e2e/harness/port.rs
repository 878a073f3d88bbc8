//! Reserves ports for servers that take an address as an argument and bind it themselves.

use std::net::SocketAddr;

use tokio::net::TcpSocket;

/// A loopback port that stays reserved until this value is dropped, even while its server restarts.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        // Linux never assigns a bound port to a socket that asks for any free port. A server that
        // sets SO_REUSEADDR can still listen on it, as long as this socket does not listen.
        let socket = TcpSocket::new_v4().expect("a socket");
        socket.set_reuseaddr(true).expect("SO_REUSEADDR");
        let any_port = SocketAddr::from(([127, 0, 0, 1], 0));
        socket.bind(any_port).expect("a free port");
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().expect("a bound address")
    }
}
