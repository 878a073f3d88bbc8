//! Parses and binds the address that one of lbsteward's servers listens on. `HOST:PORT` means one
//! address, and `:PORT` means every IPv4 and IPv6 address.

use std::{
    fmt,
    io::{self, ErrorKind},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

use tokio::net::TcpListener;

/// The address that a server listens on, as given on the command line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ListenAddress {
    /// `:PORT`, which is this port on every IPv4 and IPv6 address.
    Every(u16),
    /// `HOST:PORT`, which is a single address.
    One(SocketAddr),
}

impl ListenAddress {
    /// Binds the address. Returns two listeners if IPv4 and IPv6 each need their own socket.
    pub async fn bind(self) -> io::Result<Vec<TcpListener>> {
        let port = match self {
            Self::One(address) => return Ok(vec![TcpListener::bind(address).await?]),
            Self::Every(port) => port,
        };
        let ipv4 = |port| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port));
        let ipv6 = match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
            Ok(listener) => listener.into_std()?,
            Err(error) if error.kind() == ErrorKind::AddrInUse => return Err(error),
            // Assume that the kernel has no IPv6. If the error has another cause, the IPv4 bind
            // fails too and reports that cause.
            Err(_) => return Ok(vec![ipv4(port).await?]),
        };
        let mut listeners = Vec::new();
        // The IPv6 socket accepts IPv4 connections too, unless net.ipv6.bindv6only is set.
        #[expect(
            deprecated,
            reason = "the option cannot be set on a bound socket, but it can still be read"
        )]
        if ipv6.only_v6()? {
            listeners.push(ipv4(ipv6.local_addr()?.port()).await?);
        }
        listeners.push(TcpListener::from_std(ipv6)?);
        Ok(listeners)
    }
}

impl FromStr for ListenAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advise = |error: &dyn fmt::Display| format!("{error}; write HOST:PORT or :PORT");
        if let Some(port) = text.strip_prefix(':') {
            return port.parse().map(Self::Every).map_err(|it| advise(&it));
        }
        let mut addresses = text.to_socket_addrs().map_err(|it| advise(&it))?;
        let first = addresses.next().map(Self::One);
        first.ok_or("the host has no address".to_owned())
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Every(port) => write!(f, ":{port}"),
            Self::One(address) => address.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    async fn bind(text: &str) -> io::Result<Vec<TcpListener>> {
        text.parse::<ListenAddress>().unwrap().bind().await
    }

    #[tokio::test]
    async fn a_bare_port_binds_ipv4_and_ipv6_but_a_host_binds_only_one() {
        for (text, expected) in [
            (":0", [true, true]),
            ("0.0.0.0:0", [true, false]),
            ("[::1]:0", [false, true]),
        ] {
            let listeners = bind(text).await.unwrap();
            let port = listeners[0].local_addr().unwrap().port();
            let answers = ["127.0.0.1", "::1"].map(|it| TcpStream::connect((it, port)).is_ok());
            assert_eq!(answers, expected, "[IPv4, IPv6] reachable on {text}");
        }
    }

    #[tokio::test]
    async fn a_bare_port_fails_if_it_is_in_use_on_either_ipv4_or_ipv6() {
        for text in ["127.0.0.1:0", "[::1]:0"] {
            let taken = bind(text).await.unwrap();
            let port = taken[0].local_addr().unwrap().port();
            let error = bind(&format!(":{port}")).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::AddrInUse, "{text}");
        }
    }

    #[test]
    fn the_error_for_a_malformed_address_shows_both_valid_forms() {
        for text in ["", ":", "8080", ":65536", ":http", "::8080"] {
            let error = text.parse::<ListenAddress>().unwrap_err();
            assert!(error.ends_with("write HOST:PORT or :PORT"), "{error}");
        }
    }
}
