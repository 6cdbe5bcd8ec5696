//! A loopback port that is reserved for one server, also while that server is not listening.

use std::fmt;
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Below the ports that the system hands out by itself, so no client's connection takes one by chance.
const RANGE: Range<u16> = 20_000..32_000;

/// A port on 127.0.0.1 that no other test takes.
pub struct Port {
    /// Its number.
    pub number: u16,
    /// Holding the UDP port of the same number keeps other test processes from choosing it.
    _reservation: UdpSocket,
}

impl Port {
    /// Finds one that is free.
    pub fn reserve() -> Self {
        static TRIED: AtomicUsize = AtomicUsize::new(0);
        for _ in RANGE {
            let offset = std::process::id() as usize + TRIED.fetch_add(1, Ordering::Relaxed);
            let number = RANGE.start + (offset % RANGE.len()) as u16;
            let address = (Ipv4Addr::LOCALHOST, number);
            if let Ok(reservation) = UdpSocket::bind(address)
                && TcpListener::bind(address).is_ok()
            {
                return Self { number, _reservation: reservation };
            }
        }
        panic!("no port in {RANGE:?} is free");
    }

    /// Whether it takes connections.
    pub fn is_listening(&self) -> bool {
        TcpStream::connect((Ipv4Addr::LOCALHOST, self.number)).is_ok()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(formatter)
    }
}
