//! Ports for servers that are told their address, and bind it themselves.

use std::net::SocketAddr;

use tokio::net::TcpSocket;

/// A loopback port that nobody else gets while this value lives, also while its server restarts.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        // Linux gives a bound port to nobody who asks for a free one, yet lets a server that sets
        // SO_REUSEADDR listen on it, as long as this socket does not.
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
